#include "formats/table/plain_rows.h"

#include <absl/strings/ascii.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/core/bytes.h"

namespace hartley::table {
namespace {

// Up to 15 digits and their power of ten are exact as doubles, so one division rounds rightly.
// Returns the end of the number, or null if it is of another kind.
const char* read_short_number(const char* at, char decimal, double& value) {
  static constexpr std::array<double, 16> kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                     1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  uint64_t whole = 0;
  const auto take_digits = [&] {
    const char* const start = at;
    for (; absl::ascii_isdigit(*at); ++at) whole = 10 * whole + (*at - '0');
    return static_cast<size_t>(at - start);
  };
  const size_t before = take_digits();
  size_t after = 0;
  if (*at == decimal) {
    ++at;
    after = take_digits();
  }
  if (before == 0 || before + after >= kPowers.size() || *at == 'e' || *at == 'E') return nullptr;
  value = static_cast<double>(static_cast<int64_t>(whole)) / kPowers[after];
  return at;
}

const char* read_any_number(const char* at, const char* end, char decimal, double& value) {
  const auto [stop, problem] = fast_float::from_chars_advanced(
      at, end, value, fast_float::parse_options(fast_float::general, decimal));
  return problem != std::errc() || std::abs(value) >= 0x1p53 ? nullptr : stop;
}

}  // namespace

PlainRows::PlainRows(const Layout& layout, const Missing& missing)
    : separator_(layout.splitter.separator()),
      least_width_(layout.least_width),
      may_have_totals_(layout.may_have_totals),
      codes_(missing.numbers().begin(), missing.numbers().end()) {
  const bool is_usual = std::string_view(",;|\t\n").find(separator_) != std::string_view::npos;
  if (!is_usual || layout.description.type != SampleType::kF64) return;
  std::vector<Role> columns(layout.labels.size());
  for (const uint32_t column : layout.vacant) columns[column].kind = Role::Kind::kVacant;
  for (uint32_t channel = 0; channel < layout.channels.size(); ++channel) {
    const auto& [column, style] = layout.channels[channel];
    if (columns[column].kind != Role::Kind::kOther || style.decimal == separator_) return;
    columns[column] = {Role::Kind::kChannel, style.decimal, channel};
  }
  columns_ = std::move(columns);
  fields_.resize(columns_.size());
}

const char* PlainRows::read_sample(const char* at, const char* end, Role& role, double& value) {
  if (!ends_field(*at)) {
    while (*at == ' ') ++at;
    // With no branch, since signs come at random.
    const bool is_negative = *at == '-';
    const char* const start = at + static_cast<int>(is_negative);
    if (*start == '-') return nullptr;
    at = role.is_long ? nullptr : read_short_number(start, role.decimal, value);
    if (at == nullptr) {
      at = read_any_number(start, end, role.decimal, value);
      role.is_long = at != nullptr && at - start > 9;
    }
    value = std::bit_cast<double>(std::bit_cast<uint64_t>(value) | uint64_t{is_negative} << 63);
    if (at == nullptr || std::ranges::find(codes_, value) == codes_.end()) return at;
  }
  value = std::numeric_limits<double>::quiet_NaN();
  ++missing_count_;
  return at;
}

const char* PlainRows::pass_over(const char* at) const {
  if (ends_field(*at)) return at;
  if (*at == '"' || *at == ' ' || *at == '\t') return nullptr;
  while (!ends_field(*at)) ++at;
  return at[-1] == ' ' || at[-1] == '\t' ? nullptr : at;
}

[[gnu::flatten]] size_t PlainRows::read(std::string_view text, uint8_t* out) {
  const char* at = text.data();
  const char* const end = at + text.size();
  // So it is neither blank nor a comment.
  if (!absl::ascii_isalnum(*at) && *at != '-') return 0;
  missing_count_ = 0;
  size_t width = 0;
  for (;; ++at) {
    const char* const start = at;
    Role& role = columns_[width];
    if (role.kind == Role::Kind::kChannel) {
      double value = 0;
      at = read_sample(at, end, role, value);
      store(value, out + role.channel * sizeof(double));
    } else if (role.kind == Role::Kind::kOther) {
      at = pass_over(at);
    }
    if (at == nullptr) return 0;
    fields_[width++] = {start, at};
    if (*at != separator_ || width == columns_.size()) break;
  }
  if (*at == '\r') ++at;
  if (*at != '\n' || width < least_width_ || (may_have_totals_ && is_total(fields_[0]))) return 0;
  last_length_ = fields_[width - 1].size();
  const size_t bytes = at + 1 - text.data();
  return bytes <= kLongestLine ? bytes : 0;
}

}  // namespace hartley::table
