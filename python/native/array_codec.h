// An array to a .hty file in memory, and back.
#pragma once

#include "native/recording.h"

namespace hartley::python {

// `times` has one for each row on a timestamp clock, and is otherwise empty.
Result<Bytes> compress_rows(const Description& description, const Samples& samples,
                            std::span<const int64_t> times, const Marks& marks,
                            std::string_view codec, const Call& call);
Result<Recording> decompress_file(ByteView file, const Call& call);

}  // namespace hartley::python
