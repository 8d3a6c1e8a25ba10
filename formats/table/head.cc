#include "formats/table/head.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

namespace chrono = std::chrono;

constexpr size_t kHeadBytes = size_t{1} << 20;
// Wide rows get more, since a header and a few rows must fit.
constexpr ptrdiff_t kLeastLines = 8;
constexpr size_t kMostHeadBytes = 3 * kLongestLine;
// Each separator is tried on this much of the head's end, which lies past any preamble.
constexpr size_t kTrialBytes = size_t{64} << 10;
// How long a live pipe is listened to after its first row.
constexpr chrono::milliseconds kPatience{250};

bool has_row(std::string_view text) {
  text = text.substr(0, text.find_last_of("\r\n") + 1);
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    return std::ranges::count_if(line, absl::ascii_isdigit) >
           std::ranges::count_if(line, absl::ascii_isalpha);
  });
}

Result<std::string_view> peek_head(Input& input, bool& is_all) {
  std::optional<chrono::steady_clock::time_point> deadline;
  for (size_t least = input.size() ? kHeadBytes : 1;;) {
    HARTLEY_ASSIGN(const ByteView bytes, input.peek(least));
    const std::string_view text = text_of(bytes);
    is_all = text.size() < least;
    if (is_all || text.size() >= kMostHeadBytes) return text;
    if (text.size() >= kHeadBytes &&
        std::ranges::count(text, '\n') + std::ranges::count(text, '\r') > 2 * kLeastLines)
      return text;
    if (!deadline && has_row(text)) deadline = chrono::steady_clock::now() + kPatience;
    if (deadline && !input.flowing(chrono::milliseconds(0))) {
      const auto left = chrono::ceil<chrono::milliseconds>(*deadline - chrono::steady_clock::now());
      if (left.count() <= 0 || !input.flowing(left)) return text;
    }
    least = text.size() + (input.size() || text.size() >= kHeadBytes ? kHeadBytes : 1);
  }
}

void split_lines(std::string_view text, const Missing& missing, Head& head) {
  Fields fields;
  while (head.bytes < text.size()) {
    const auto record = head.splitter.split(text.substr(head.bytes), head.is_all, fields);
    if (!record) return;
    if (!head.splitter.is_blank(record->text)) {
      Line& line =
          head.lines.emplace_back(Line{head.next_number, head.bytes, record->text, fields});
      line.is_comment = comment_of(line.text).has_value();
      for (const std::string_view field : fields) line.cells.push_back(classify(field, missing));
    }
    head.bytes += record->bytes;
    head.next_number += record->lines;
  }
}

// Whether `rest` is bare numbers, in no column or spelling that the head's last lines lack.
bool adds_nothing(const Head& head, std::string_view rest) {
  constexpr size_t kLines = 100;
  if (head.lines.size() < 2 * kLines) return false;
  std::array<bool, 256> is_seen{};
  std::vector<bool> is_filled(head.lines.back().cells.size());
  for (const Line& line : std::span(head.lines).last(kLines)) {
    if (line.is_comment || line.cells.size() != is_filled.size()) return false;
    for (const char c : line.text) is_seen[static_cast<uint8_t>(c)] = true;
    for (size_t c = 0; c < is_filled.size(); ++c) {
      if (line.cells[c] != Cell::kNumber && line.cells[c] != Cell::kEmpty) return false;
      is_filled[c] = is_filled[c] || line.cells[c] == Cell::kNumber;
    }
  }
  for (const uint8_t c : std::string_view("0123456789eE+-\r\n")) is_seen[c] = true;
  return std::ranges::count(is_filled, false) == 0 &&
         std::ranges::all_of(rest, [&](uint8_t c) { return is_seen[c]; });
}

// Surveying a line costs many times what reading it does, so it stops early where it can.
void split_head(std::string_view text, const Missing& missing, Head& head) {
  if (text.size() > kTrialBytes) {
    const bool is_all = std::exchange(head.is_all, false);
    split_lines(text.substr(0, kTrialBytes), missing, head);
    if (adds_nothing(head, text.substr(head.bytes))) return;
    head.is_all = is_all;
  }
  split_lines(text, missing, head);
}

// How well a separator cuts the lines of one width.
struct Fit {
  size_t width = 0;
  size_t value_bytes = 0;
  size_t lines = 0;  // That hold a value.
  size_t texts = 0;  // Cells in those.
};

Fit best_fit(const Head& head) {
  std::map<size_t, Fit> fits;
  for (const Line& line : head.lines) {
    if (line.is_comment || std::ranges::none_of(line.cells, is_value)) continue;
    Fit& fit = fits[line.fields.size()];
    fit.width = line.fields.size();
    ++fit.lines;
    for (size_t c = 0; c < fit.width; ++c) {
      fit.value_bytes += is_value(line.cells[c]) ? line.fields[c].size() : 0;
      fit.texts += line.cells[c] == Cell::kText ? 1 : 0;
    }
  }
  Fit best;
  for (const auto& [width, fit] : fits) {
    if (fit.value_bytes >= best.value_bytes) best = fit;
  }
  return best;
}

// 1,5 may be two columns or one. A title with no comma, a whole number among the rows or a leading
// zero after the comma says that it is one.
bool is_one_column(const Head& by_commas, const Missing& missing) {
  bool has_sign = false;
  bool has_rows = false;
  bool is_under_pair = false;
  for (const Line& line : by_commas.lines) {
    if (line.is_comment) continue;
    const Cell whole = classify(trim(line.text), missing);
    if (whole == Cell::kText && !has_rows) {
      has_sign = line.fields.size() == 1;
      is_under_pair = !has_sign;
    } else if (whole == Cell::kText || whole == Cell::kStamp) {
      if (std::ranges::any_of(line.cells, is_value)) return false;
    } else {
      has_rows = true;
      const std::string_view last = line.fields.back();
      has_sign |=
          !is_under_pair && (line.fields.size() == 1 || (last.size() > 1 && last[0] == '0'));
    }
  }
  return has_sign && has_rows;
}

// Likewise 1 013 is two columns, unless a title of one word or a leading zero says otherwise.
bool are_columns(const Head& by_spaces) {
  const Line* title = nullptr;
  size_t rows = 0;
  for (const Line& line : by_spaces.lines) {
    if (line.is_comment || std::ranges::none_of(line.cells, is_value)) {
      if (rows == 0 && !line.is_comment) title = &line;
      continue;
    }
    ++rows;
    for (const std::string_view field : std::span(line.fields).subspan(1)) {
      if (field.size() > 2 && field[0] == '0' && absl::ascii_isdigit(field[1])) return false;
    }
  }
  return title == nullptr || title->fields.size() > 1;
}

Splitter choose_splitter(std::string_view text, bool is_all, const Missing& missing) {
  // A last line with no end may be cut short, so it counts only where there are few others.
  if (const std::string_view ended = text.substr(0, text.find_last_of("\r\n") + 1);
      has_row(ended) && std::ranges::count(ended, ended.back()) > 1)
    text = ended;
  std::string_view trial = text;
  if (const size_t cut =
          text.find_first_of("\r\n", text.size() - std::min(text.size(), kTrialBytes));
      text.size() > kTrialBytes && text.find_first_of("\r\n", cut + 2) != std::string_view::npos &&
      cut != std::string_view::npos) {
    trial = text.substr(cut + 1);
  }
  const auto cut_by = [&](const Splitter& splitter, std::string_view part) {
    Head head{.splitter = splitter, .is_all = is_all};
    split_lines(part, missing, head);
    return head;
  };
  Splitter chosen('\n');
  Fit best;
  for (const char separator : {'\t', ';', ',', '|'}) {
    if (trial.find(separator) == std::string_view::npos) continue;
    const Fit fit = best_fit(cut_by(Splitter(separator), trial));
    if (fit.width > 1 && fit.value_bytes > best.value_bytes) {
      best = fit;
      chosen = Splitter(separator);
    }
  }
  const Fit whole = best_fit(cut_by(Splitter('\n'), trial));
  if (chosen.separator() == ',' && whole.lines >= best.lines &&
      is_one_column(cut_by(chosen, text), missing))
    return Splitter('\n');
  // Spaces also stand inside dates and text, so they must do clearly better than the rest.
  for (const size_t gap : {2, 1}) {
    if (trial.find_first_of(" \t") == std::string_view::npos) break;
    const Splitter spaces(' ', gap);
    const Fit fit = best_fit(cut_by(spaces, trial));
    const size_t with_gaps = fit.value_bytes + fit.lines * (fit.width - 1);
    const bool beats_whole = fit.value_bytes > whole.value_bytes ||
                             (with_gaps >= whole.value_bytes && are_columns(cut_by(spaces, text)));
    if (fit.width > 1 && fit.value_bytes > best.value_bytes && beats_whole &&
        (fit.lines > best.lines + (chosen.is_aligned() ? 0 : best.lines / 8) ||
         (best.texts > 0 && fit.texts == 0) || (chosen.is_aligned() && fit.lines == best.lines))) {
      best = fit;
      chosen = spaces;
    }
  }
  if (best.width > 1) return best.lines * 2 < whole.lines ? Splitter('\n') : chosen;
  if (whole.lines > 0) return chosen;
  // There are no rows, only a header.
  const size_t first = text.find_first_of("\t;,");
  return Splitter(first == std::string_view::npos ? '\n' : text[first]);
}

void note_if_divisible(const Head& whole_lines, const SourceOptions& options) {
  for (const Line& line : whole_lines.lines) {
    if (line.is_comment || line.cells[0] != Cell::kNumber) continue;
    const std::string_view text = line.fields[0];
    const size_t mark = text.find_first_of(", ");
    if (mark >= text.size() - 1 || !absl::ascii_isdigit(text[mark + 1])) continue;
    options.note(fmt::format("took {} on line {} for one number; --separator '{}' divides it",
                             quoted_text(text), line.number, text[mark]));
    return;
  }
}

// Returns the separator that the file names.
Result<std::optional<char>> skip_opening(Input& input, uint64_t lines, uint64_t& number) {
  HARTLEY_ASSIGN(const ByteView first, input.peek(1));
  if (text_of(first).starts_with('\xEF')) {
    HARTLEY_ASSIGN(const ByteView mark, input.peek(3));
    if (text_of(mark).starts_with("\xEF\xBB\xBF")) input.skip(3);
  }
  Fields fields;
  for (;; ++number) {
    HARTLEY_ASSIGN(const auto record, peek_record(input, Splitter('\n'), number, fields));
    if (!record) return std::optional<char>();
    const bool names = record->text.size() == 5 && lower_case(record->text).starts_with("sep=");
    if (number > lines && !names) return std::optional<char>();
    input.skip(record->bytes);
    if (number > lines) {
      ++number;
      return std::optional(record->text[4]);
    }
  }
}

}  // namespace

size_t Line::filled_width() const {
  size_t width = fields.size();
  while (width > 0 && fields[width - 1].empty()) --width;
  return width;
}

Result<std::optional<Record>> peek_record(Input& input, const Splitter& splitter, uint64_t number,
                                          Fields& fields) {
  for (size_t least = 1;;) {
    HARTLEY_ASSIGN(const ByteView bytes, input.peek(least));
    if (bytes.empty()) return std::optional<Record>();
    const std::optional<Record> record =
        splitter.split(text_of(bytes), bytes.size() < least, fields);
    if ((record ? record->text.size() : bytes.size()) > kLongestLine) {
      return error(Code::kLimit, "line {} is longer than {}; for raw samples give --dtype", number,
                   format_size(kLongestLine));
    }
    if (record) return record;
    least = bytes.size() + 1;
  }
}

Result<Head> read_head(Input& input, const SourceOptions& options, const Missing& missing) {
  Head head;
  HARTLEY_ASSIGN(std::optional<char> separator,
                 skip_opening(input, options.table.skip_lines, head.next_number));
  if (options.table.separator) separator = options.table.separator;
  HARTLEY_ASSIGN(const std::string_view text, peek_head(input, head.is_all));
  head.splitter = separator ? Splitter(*separator) : choose_splitter(text, head.is_all, missing);
  split_head(text, missing, head);
  if (head.lines.empty()) return error(Code::kInvalid, "it is empty");
  if (!separator && head.splitter.separator() == '\n') note_if_divisible(head, options);
  head.width = best_fit(head).width;
  return head;
}

}  // namespace hartley::table
