// The usual row of a table, cut and converted in one pass.
#pragma once

#include "formats/table/layout.h"

namespace hartley::table {

// It takes only lines that need no second look, and gives what the whole reader would.
class PlainRows {
 public:
  PlainRows(const Layout& layout, const Missing& missing);

  bool applies() const { return !columns_.empty(); }
  // Of the line that `text` starts with; `text` ends with a line feed. Writes its samples as f64,
  // and returns its bytes, or 0 if it is not plain.
  size_t read(std::string_view text, uint8_t* out);

  // Of that line.
  const Fields& fields() const { return fields_; }
  size_t last_length() const { return last_length_; }
  uint32_t missing_count() const { return missing_count_; }

 private:
  struct Role {
    enum class Kind : uint8_t { kOther, kVacant, kChannel };
    Kind kind = Kind::kOther;
    char decimal = '.';
    uint32_t channel = 0;
    bool is_long = false;  // As its last number was, so the next is not tried as a short one.
  };

  // These return the end of the field, or null.
  const char* read_sample(const char* at, const char* end, Role& role, double& value);
  const char* pass_over(const char* at) const;
  bool ends_field(char c) const { return c == separator_ || c == '\n' || c == '\r'; }

  const char separator_;
  const size_t least_width_;
  const bool may_have_totals_;
  const std::vector<double> codes_;
  std::vector<Role> columns_;
  Fields fields_;
  size_t last_length_ = 0;
  uint32_t missing_count_ = 0;
};

}  // namespace hartley::table
