// Cutting text into records, and those into fields.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hartley::table {

constexpr size_t kLongestLine = size_t{4} << 20;

// Fields have lost their outer spaces and quotes. Quotes inside them are still doubled.
using Fields = std::vector<std::string_view>;

struct Record {
  std::string_view text;  // Without its line end.
  size_t bytes = 0;       // With it.
  uint32_t lines = 1;     // More if a quoted field holds line ends.

  bool is_ended() const { return bytes > text.size(); }
};

class Splitter {
 public:
  // A space stands for a tab, or for `least_gap` or more spaces. A line end leaves lines whole.
  explicit Splitter(char separator, size_t least_gap = 1);

  char separator() const { return separator_; }
  bool is_aligned() const { return separator_ == ' '; }

  // The record that `text` starts with. None if it takes more text to tell where that ends.
  std::optional<Record> split(std::string_view text, bool is_last, Fields& fields) const;
  // Whether a line holds only spaces and separators.
  bool is_blank(std::string_view line) const;

 private:
  size_t skip_spaces(std::string_view text, size_t at) const;
  size_t end_of_field(std::string_view text, size_t at) const;
  size_t closing_quote(std::string_view text, size_t open, bool is_last) const;

  char separator_;
  size_t least_gap_;
  std::array<bool, 256> stops_{};
};

// As #N/A, #DIV/0! and ####, in any language.
bool is_spreadsheet_error(std::string_view field);
// What follows a comment's mark; none if the line is no comment.
std::optional<std::string_view> comment_of(std::string_view line);
// A field as the text that it stands for, in UTF-8.
std::string unquoted(std::string_view field);

}  // namespace hartley::table
