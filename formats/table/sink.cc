// Tables out: a header, then the time if there is a clock, and each sample in its shortest exact
// form.
#include <fmt/compile.h>

#include "formats/readers.h"
#include "kernels/core/bytes.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

class TableSink final : public Sink {
 public:
  TableSink(Output& output, Description description, char separator)
      : output_(output), description_(std::move(description)), separator_(separator) {
    if (has_time()) text_.append(description_.clock.relative ? "time (s)" : "time") += separator_;
    for (size_t c = 0; c < description_.channels.size(); ++c) {
      const std::string& unit = description_.channels[c].unit;
      text_ += csv_text(description_.channel_name(c) + (unit.empty() ? "" : " (" + unit + ")")) +
               separator_;
    }
    text_.back() = '\n';
  }

  Status write(const RowBlock& block) override {
    with_type(description_.type, [&]<typename T>(T) {
      const uint8_t* sample = block.samples.data();
      std::array<char, 32> digits{};
      for (RowOffset row = block.first; row < block.end(); row = row + 1) {
        if (has_time()) {
          const int64_t time = block.time_of(description_.clock, row);
          text_ += description_.clock.relative ? format_seconds(time) : format_time(time);
          text_ += separator_;
        }
        for (size_t c = 0; c < description_.channels.size(); ++c, sample += sizeof(T)) {
          text_.append(digits.data(),
                       fmt::format_to(digits.data(), FMT_COMPILE("{}"), +load<T>(sample)));
          text_ += separator_;
        }
        text_.back() = '\n';
      }
    });
    return finish();
  }

  Status finish() override {
    HARTLEY_TRY(output_.write(bytes_of(text_)));
    text_.clear();
    return {};
  }

 private:
  bool has_time() const { return description_.clock.kind != Clock::Kind::kNone; }

  Output& output_;
  const Description description_;
  const char separator_;
  std::string text_;
};

}  // namespace

std::string csv_text(std::string_view text) {
  std::string field = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  if (text.find_first_of(",;\"\t\r\n") == std::string_view::npos) return field.append(text);
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return '"' + field + '"';
}

std::unique_ptr<Sink> open_table_sink(Output& output, const Description& description,
                                      char separator) {
  return std::make_unique<TableSink>(output, description, separator);
}

}  // namespace hartley
