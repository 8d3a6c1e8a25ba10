// The keys and values of a measure's SPEC.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hartley/status.h"

namespace hartley {

struct Range {
  double low;
  double high;
};
// LO..HI, with LO below HI.
std::optional<Range> parse_range(std::string_view text);

// A measure takes the keys that it knows, and any that are left are an error. Those that it settles
// make up text(), in that order.
class Parameters {
 public:
  static Result<Parameters> parse(std::string_view text);

  std::optional<std::string_view> take(std::string_view key);
  bool has(std::string_view key) const { return left_.contains(key); }
  // Whether the key is there with a value but `nothing`. If not, it is taken.
  bool asks(std::string_view key, std::string_view nothing = "");
  void settle(std::string_view key, std::string_view value);

  // These settle their key. The first choice is the default, and a flag's is false.
  Result<size_t> take_choice(std::string_view key, std::span<const std::string_view> choices);
  Result<bool> take_flag(std::string_view key);
  Result<uint32_t> take_count(std::string_view key, uint32_t fallback, uint32_t least,
                              uint32_t most);
  // From 0 up.
  Result<double> take_number(std::string_view key, double fallback, bool takes_infinity = false);
  // The bits in one unit of the logarithm's `base`.
  Result<double> take_base(std::string_view fallback);

  Status expect_none_left() const;
  const std::string& text() const { return text_; }

 private:
  std::map<std::string_view, std::string_view> left_;
  std::vector<std::string_view> known_;
  std::string text_;
};

}  // namespace hartley
