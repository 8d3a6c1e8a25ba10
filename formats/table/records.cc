#include "formats/table/records.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "formats/filters.h"
#include "kernels/core/text.h"

namespace hartley::table {
namespace {

constexpr size_t kNone = std::string_view::npos;
// A quote that stays open for longer is a character like any other.
constexpr size_t kLongestQuoted = size_t{64} << 10;

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

}  // namespace

Splitter::Splitter(char separator, size_t least_gap)
    : separator_(separator), least_gap_(least_gap) {
  for (const char stop : {'\n', '\r', separator, is_aligned() ? '\t' : separator})
    stops_[static_cast<uint8_t>(stop)] = true;
}

size_t Splitter::skip_spaces(std::string_view text, size_t at) const {
  while (at < text.size() && (text[at] == ' ' || (text[at] == '\t' && separator_ != '\t'))) ++at;
  return at;
}

size_t Splitter::end_of_field(std::string_view text, size_t at) const {
  for (;; ++at) {
    while (at < text.size() && !stops_[static_cast<uint8_t>(text[at])]) ++at;
    if (least_gap_ == 1 || at + 1 >= text.size() || text[at] != ' ' || text[at + 1] == ' ')
      return at;
  }
}

// kNone if the quote at `open` quotes nothing, and the size of the text if that is not yet known.
size_t Splitter::closing_quote(std::string_view text, size_t open, bool is_last) const {
  const std::string_view near = text.substr(0, open + kLongestQuoted);
  size_t close = near.find('"', open + 1);
  while (close != kNone && text.substr(close).starts_with("\"\""))
    close = near.find('"', close + 2);
  if (close == kNone) return is_last || near.size() < text.size() ? kNone : text.size();
  const size_t after = is_aligned() ? close + 1 : skip_spaces(text, close + 1);
  return after == text.size() || stops_[static_cast<uint8_t>(text[after])] ? close : kNone;
}

std::optional<Record> Splitter::split(std::string_view text, bool is_last, Fields& fields) const {
  fields.clear();
  Record record;
  size_t at = 0;
  for (;; ++at) {
    const size_t start = at = skip_spaces(text, at);
    const bool is_quote = at < text.size() && text[at] == '"';
    if (const size_t close = is_quote ? closing_quote(text, at, is_last) : kNone; close != kNone) {
      if (close == text.size()) return std::nullopt;
      const std::string_view inside = text.substr(at + 1, close - at - 1);
      record.lines += std::ranges::count(inside, '\n');
      fields.push_back(trim(inside));
      at = is_aligned() ? close + 1 : skip_spaces(text, close + 1);
    } else {
      size_t end = at = end_of_field(text, at);
      while (end > start && (text[end - 1] == ' ' || text[end - 1] == '\t')) --end;
      if (end > start || !is_aligned()) fields.emplace_back(text.data() + start, end - start);
    }
    if (at == text.size() || is_line_end(text[at])) break;
  }
  const std::string_view rest = text.substr(at);
  if (!is_last && (rest.empty() || rest == "\r")) return std::nullopt;
  record.text = text.substr(0, at);
  record.bytes = at + (rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  return record;
}

bool Splitter::is_blank(std::string_view line) const {
  // Ctrl-Z ends a file from DOS, and a logger that lost power leaves NULs.
  return std::ranges::all_of(line, [&](char c) {
    return c == separator_ || c == ' ' || c == '\t' || c == '\x1A' || c == '\0';
  });
}

bool is_spreadsheet_error(std::string_view field) {
  if (field.size() < 3 || field.size() > 16 || field[0] != '#') return false;
  if (field.find_first_not_of('#') == kNone) return field.size() > 3;
  if (field.ends_with('!') || field.ends_with('?'))
    return field[1] != ' ' && std::ranges::none_of(field, absl::ascii_islower);
  return field == "#NV" || (field.size() == 4 && field.starts_with("#N/"));
}

std::optional<std::string_view> comment_of(std::string_view line) {
  line = trim(line);
  if (line.empty() || (line[0] != '#' && line[0] != '%' && !line.starts_with("//")))
    return std::nullopt;
  const std::string_view first = line.substr(0, line.find_first_of(",;|\t "));
  // Marks alone also draw rules and headings.
  const bool is_rule = first.ends_with('#') && (first == line || line[first.size()] == ' ');
  if (is_spreadsheet_error(first) && !is_rule) return std::nullopt;
  return line.substr(std::min(line.find_first_not_of(line[0]), line.size()));
}

std::string unquoted(std::string_view field) {
  // csv_text() puts an apostrophe before text that looks like a formula.
  if (field.starts_with('\'') && field.find_first_of("=+-@") == 1) field.remove_prefix(1);
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    if (field.substr(at).starts_with("\"\"") || field.substr(at).starts_with("\r\n")) ++at;
    text += static_cast<uint8_t>(field[at]) < ' ' ? ' ' : field[at];
  }
  return name_as_utf8(text);
}

}  // namespace hartley::table
