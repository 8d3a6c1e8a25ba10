#include "engine/specimen.h"

#include <algorithm>

#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {

size_t Specimen::raw_bytes() const { return rows.samples.size() + bytes_of(rows.times).size(); }

bool Specimen::is_text() const {
  if (description.row_bytes() != 1 || description.image.pixels() > 0) return false;
  const std::string_view head = text_of(rows.samples).substr(0, size_t{64} << 10);
  const auto count = [&](auto fits) { return std::ranges::count_if(head, fits); };
  // The samples of a quiet signal may all be printable, but they have no words.
  return count([](uint8_t c) { return c < ' ' && std::isspace(c) == 0; }) * 1000 <=
             std::ssize(head) &&
         count([](char c) { return c == ' ' || c == '\n' || c == ','; }) * 100 >= std::ssize(head);
}

uint64_t rows_within(const Description& description, size_t bytes) {
  const size_t each = description.row_bytes() + (description.timestamped() ? sizeof(int64_t) : 0);
  const uint64_t rows = std::max<uint64_t>(bytes / each, 1);
  const uint64_t pixels = description.image.pixels();
  return pixels > 0 && pixels <= rows ? rows / pixels * pixels : rows;
}

Result<Specimen> take_specimen(Source& source, size_t most_bytes) {
  Specimen specimen{source.description()};
  RowBlock& held = specimen.rows;
  const uint64_t most = rows_within(specimen.description, most_bytes);
  while (specimen.is_whole) {
    HARTLEY_ASSIGN(const RowBlock block, source.next());
    if (block.rows == 0) break;
    if (held.rows > 0 && block.first != held.end())
      return error(Code::kGap, "rows {} to {} are missing", held.end(), block.first);
    const uint64_t taken = std::min(block.rows, most - held.rows);
    specimen.is_whole = taken == block.rows;
    if (taken > 0) extend(held, slice(block, block.first, block.first + taken));
  }
  if (held.rows == 0) return error(Code::kInvalid, "it has no rows to try a codec on");
  return specimen;
}

}  // namespace hartley
