// What one field of a table holds.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hartley::table {

// A number as C spells it, and the unit that followed it.
struct Spelled {
  std::string number;
  std::string_view suffix;
};
// Reads a number with this decimal mark, with or without groups of thousands.
std::optional<Spelled> respell(std::string_view text, char decimal);

// The spellings of a missing value: the usual ones, and the user's.
class Missing {
 public:
  explicit Missing(std::vector<std::string> given = {});

  bool has(std::string_view text) const;
  bool has_empty_lines() const;
  // Those that are numbers match in any spelling.
  std::span<const double> numbers() const { return numbers_; }

 private:
  std::vector<std::string> given_;
  std::vector<double> numbers_;
};

enum class Cell : uint8_t { kEmpty, kMissing, kNumber, kStamp, kText };
Cell classify(std::string_view text, const Missing& missing);
constexpr bool is_value(Cell cell) { return cell == Cell::kNumber || cell == Cell::kStamp; }

// How a column spells its numbers.
struct NumberStyle {
  char decimal = '.';
  bool is_sure = true;  // If not, nothing has shown whether 1,234 is above a thousand.
  std::string suffix;

  // The number as C spells it; none if it is not one in this style.
  std::optional<std::string> read(std::string_view text) const;
  // Why there was none, and what to do.
  std::string problem(std::string_view text) const;
};

}  // namespace hartley::table
