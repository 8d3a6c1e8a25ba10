// The rules that a description keeps to, and its stored form.
#pragma once

#include "kernels/core/bytes.h"

namespace hartley {

Status check_stream_name(std::string_view name);
Status check_pattern(std::string_view pattern);
Status check_labels(const Labels& labels);
// Everything but the name, which a file need not have.
Status check_description(const Description& description);

// "160x120".
std::string image_text(ImageShape image);
// "i16 x 2, 360 Hz".
std::string shape_of(const Description& description);
// Fails unless rows described by `rows` can be appended to `stream`.
Status check_fits(const Description& rows, const Description& stream);

void write_description(ByteWriter& writer, const Description& description);
Result<Description> parse_description(ByteView bytes);

// Keeps these channels, in this order.
Description select_channels(Description description, std::span<const uint32_t> channels);
void select_channels(RowBlock& block, const Description& description,
                     std::span<const uint32_t> channels);
// Finds each of `wanted` among `names`, or else takes it as an index.
Result<std::vector<uint32_t>> find_channels(std::span<const std::string> names,
                                            std::span<const std::string> wanted);
std::vector<std::string> channel_names(const Description& description);

}  // namespace hartley
