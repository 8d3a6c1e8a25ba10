// Inputs that are made of another as they are read. That one must outlive them.
#pragma once

#include "formats/io.h"

namespace hartley {

std::unique_ptr<Input> gunzip(Input& packed);

// The encoding that a byte order mark at the start names, if it is one to convert from.
std::optional<std::string> marked_encoding(ByteView start);
// `encoding` is a name that iconv knows.
Result<std::unique_ptr<Input>> to_utf8(Input& encoded, const std::string& encoding);
// For a name in a file that states no encoding: itself if it is UTF-8, or else as Windows-1252.
std::string name_as_utf8(std::string_view name);

}  // namespace hartley
