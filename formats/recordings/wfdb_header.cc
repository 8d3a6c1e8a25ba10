#include "formats/recordings/wfdb_header.h"

#include <algorithm>
#include <cmath>

#include "formats/filters.h"
#include "kernels/core/bytes.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kLongestHeader = size_t{4} << 20;
constexpr uint64_t kMostPerFrame = 65536;
constexpr double kDefaultGain = 200;

// Empty once there are no more.
std::string_view take_word(std::string_view& line) {
  line = trim(line);
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(word.size());
  return word;
}

// Cuts off and returns what follows `mark`.
std::optional<std::string_view> take_tail(std::string_view& word, char mark) {
  const size_t at = word.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(word, word.substr(0, at)).substr(at + 1);
}

Status wrong(std::string_view what, std::string_view text) {
  return error(Code::kInvalid, "it gives the {} as {}", what, quoted_text(text));
}

Result<int64_t> whole(std::string_view what, std::string_view text, double least, double most,
                      int64_t otherwise) {
  if (text.empty()) return otherwise;
  const std::optional<double> value = parse_number(text);
  if (!value || !(*value >= least && *value <= most) || *value != std::trunc(*value))
    return wrong(what, text);
  return static_cast<int64_t>(*value);
}

Result<int64_t> sample(std::string_view what, std::string_view text, int64_t otherwise) {
  return whole(what, text, INT32_MIN, INT32_MAX, otherwise);
}

// Returns the number of signals.
Result<int64_t> read_record_line(std::string_view line, const Zone& zone, WfdbHeader& header) {
  if (take_word(line).find('/') != std::string_view::npos) {
    return error(Code::kUnsupported,
                 "it is a record of several segments; give the header of each segment in turn");
  }
  const std::string_view count = take_word(line);
  HARTLEY_ASSIGN(const int64_t signals, whole("number of signals", count, 1, 16384, 0));
  if (signals == 0) return wrong("number of signals", count);
  std::string_view frequency = take_word(line);
  take_tail(frequency, '/');
  if (!frequency.empty()) {
    // A rate such as a third is written with more decimals than a ratio keeps.
    const Result<Rate> rate =
        parse_rate(fmt::format("{:.9f}", parse_number(frequency).value_or(0)));
    if (!rate.ok()) return wrong("frequency", frequency);
    header.rate = *rate;
  }
  HARTLEY_ASSIGN(const int64_t frames, whole("length", take_word(line), 0, 1e14, 0));
  if (frames > 0) header.frames = frames;
  const std::optional<Stamp> time = scan_stamp(take_word(line));
  if (std::optional<Stamp> date = scan_stamp(take_word(line)); time && date && date->has_date()) {
    date->of_day = time->of_day;
    header.start = date->civil(DateOrder::kDayFirst).instant(zone);
  }
  return signals;
}

// FORMAT[xSAMPLES][:SKEW][+BYTES]
Status read_storage(std::string_view word, WfdbSignal& signal) {
  HARTLEY_ASSIGN(signal.first_byte, whole("offset", take_tail(word, '+').value_or(""), 0, 1e14, 0));
  HARTLEY_ASSIGN(signal.skew, whole("skew", take_tail(word, ':').value_or(""), 0, 1e6, 0));
  HARTLEY_ASSIGN(signal.per_frame, whole("samples of a frame", take_tail(word, 'x').value_or(""), 1,
                                         kMostPerFrame, 1));
  HARTLEY_ASSIGN(signal.format, whole("format", word, 0, 999, 0));
  return wfdb_bits(signal.format) > 0 ? Status() : wrong("format", word);
}

Result<WfdbSignal> read_signal_line(std::string_view line) {
  WfdbSignal signal{std::string(take_word(line))};
  if (signal.file.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
    return error(Code::kInvalid, "its signal file {} is not beside it", quoted_text(signal.file));
  HARTLEY_TRY(read_storage(take_word(line), signal));
  std::string_view gain = take_word(line);
  const std::string_view unit = take_tail(gain, '/').value_or("mV");
  std::string_view stated = take_tail(gain, '(').value_or("");
  take_tail(stated, ')');
  take_word(line);  // The converter's bits.
  HARTLEY_ASSIGN(const int64_t zero, sample("zero", take_word(line), 0));
  HARTLEY_ASSIGN(const int64_t baseline, whole("baseline", stated, -0x1p53, 0x1p53, zero));
  HARTLEY_ASSIGN(signal.initial, sample("first value", take_word(line), zero));
  if (const std::string_view checksum = take_word(line); !checksum.empty()) {
    HARTLEY_ASSIGN(signal.checksum, sample("checksum", checksum, 0));
  }
  take_word(line);  // The size of a block on tape.
  double per_unit = gain.empty() ? 0 : parse_number(gain).value_or(NAN);
  if (per_unit == 0) per_unit = kDefaultGain;
  if (!std::isnormal(per_unit)) return wrong("gain", gain);
  signal.channel = {name_as_utf8(trim(line)), name_as_utf8(unit), 1 / per_unit,
                    static_cast<double>(-baseline) / per_unit};
  return signal;
}

}  // namespace

uint32_t wfdb_bits(uint32_t format) {
  constexpr std::array<std::pair<uint32_t, uint32_t>, 13> kBits = {{{8, 8},
                                                                    {16, 16},
                                                                    {24, 24},
                                                                    {32, 32},
                                                                    {61, 16},
                                                                    {80, 8},
                                                                    {160, 16},
                                                                    {212, 12},
                                                                    {310, 10},
                                                                    {311, 10},
                                                                    {508, 8},
                                                                    {516, 16},
                                                                    {524, 24}}};
  const auto* found = std::ranges::find(kBits, format, [](auto pair) { return pair.first; });
  return found == kBits.end() ? 0 : found->second;
}

Result<WfdbHeader> read_wfdb_header(Input& input, const Zone& zone) {
  HARTLEY_ASSIGN(const ByteView bytes, input.peek(kLongestHeader + 1));
  if (bytes.size() > kLongestHeader)
    return error(Code::kLimit, "a WFDB header may take {}", format_size(kLongestHeader));
  WfdbHeader header;
  size_t signals = 0;
  size_t number = 0;
  for (const std::string_view line : split(text_of(bytes), '\n')) {
    const std::string place = fmt::format("line {}", ++number);
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    if (signals == 0) {
      const Result<int64_t> count = read_record_line(line, zone, header);
      HARTLEY_TRY(count.status().at(place));
      signals = *count;
      continue;
    }
    const Result<WfdbSignal> signal = read_signal_line(line);
    HARTLEY_TRY(signal.status().at(place));
    header.signals.push_back(*signal);
    if (header.signals.size() == signals) return header;
  }
  return error(Code::kInvalid, "it describes {} of its {}", header.signals.size(),
               counted(signals, "signal"));
}

}  // namespace hartley
