#include "formats/description.h"

#include <algorithm>
#include <cmath>

#include "kernels/codec/codec.h"
#include "kernels/core/clock.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr size_t kLongestName = 200;
constexpr size_t kLongestText = 256;
constexpr size_t kLongestLabelKey = 64;
constexpr size_t kMostLabels = 64;

enum Tag : uint8_t {
  kClock = 1,
  kScales = 2,
  kName = kFirstOptionalTag,
  kNames,
  kUnits,
  kLabels,
  kImage
};

bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

Status check_text(std::string_view what, std::string_view text) {
  if (text.size() > kLongestText) {
    return error(Code::kLimit, "the {} {} has {} bytes; the limit is {}", what, quoted_text(text),
                 text.size(), kLongestText);
  }
  if (is_utf8(text)) return {};
  return error(Code::kInvalid, "the {} {} is not UTF-8", what, quoted_text(text));
}

void write_texts(ByteWriter& writer, Tag tag, const std::vector<Channel>& channels,
                 std::string Channel::* text) {
  if (std::ranges::all_of(channels, &std::string::empty, text)) return;
  writer.section(tag, [&](ByteWriter& body) {
    for (const Channel& channel : channels) body.text(channel.*text);
  });
}

Status parse_section(uint64_t tag, ByteReader& body, Description& description) {
  if (tag == kClock) {
    const auto kind = body.fixed<uint8_t>();
    if (kind > static_cast<uint8_t>(Clock::Kind::kTimestamps)) {
      return error(Code::kUnsupported, "clock {} is unknown to this version; upgrade hartley",
                   kind);
    }
    description.clock.kind = static_cast<Clock::Kind>(kind);
    description.clock.relative = body.fixed<uint8_t>() != 0;
    if (description.clock.kind == Clock::Kind::kRate) {
      description.clock.rate = {body.varint(), body.varint()};
    }
  } else if (tag == kScales) {
    for (Channel& channel : description.channels) {
      channel.gain = body.fixed<double>();
      channel.zero = body.fixed<double>();
    }
  } else if (tag == kName) {
    description.name = body.text();
  } else if (tag == kNames || tag == kUnits) {
    for (Channel& channel : description.channels)
      (tag == kNames ? channel.name : channel.unit) = body.text();
  } else if (tag == kLabels) {
    while (body.more()) {
      const std::string key = body.text();
      description.labels[key] = body.text();
    }
  } else if (tag == kImage) {
    for (uint32_t* side : {&description.image.width, &description.image.height})
      *side = static_cast<uint32_t>(std::min<uint64_t>(body.varint(), UINT32_MAX));
  } else if (tag < kFirstOptionalTag) {
    return error(Code::kUnsupported, "section {} is unknown to this version; upgrade hartley", tag);
  }
  return {};
}

}  // namespace

Status check_stream_name(std::string_view name) {
  const auto is_part = [](std::string_view part) {
    return !part.empty() && is_word(part[0]) && std::ranges::all_of(part, [](char c) {
      return is_word(c) || c == '-' || c == '.' || c == ':';
    });
  };
  if (name.size() <= kLongestName && std::ranges::all_of(split(name, '/'), is_part)) return {};
  return error(Code::kUsage,
               "{} is not a valid stream name: use up to {} letters, digits and '_-.:/', with a "
               "letter, digit or '_' first and after each '/'",
               quoted_text(name), kLongestName);
}

Status check_pattern(std::string_view pattern) { return check_text("pattern", pattern); }

Status check_labels(const Labels& labels) {
  if (labels.size() > kMostLabels) {
    return error(Code::kLimit, "there are {} labels; the limit is {}", labels.size(), kMostLabels);
  }
  for (const auto& [key, value] : labels) {
    if (key.empty() || key.size() > kLongestLabelKey || !std::ranges::all_of(key, is_word)) {
      return error(Code::kUsage, "the label key {} must be 1 to {} letters, digits and '_'",
                   quoted_text(key), kLongestLabelKey);
    }
    HARTLEY_TRY(check_text("label value", value));
  }
  return {};
}

Status check_description(const Description& description) {
  if (description.channels.empty() || description.channels.size() > kMaxChannels) {
    return error(description.channels.empty() ? Code::kUsage : Code::kLimit,
                 "there are {} channels; there must be from 1 to {}", description.channels.size(),
                 kMaxChannels);
  }
  for (const Channel& channel : description.channels) {
    HARTLEY_TRY(check_text("channel name", channel.name));
    HARTLEY_TRY(check_text("unit", channel.unit));
    if (!std::isfinite(channel.gain) || channel.gain == 0 || !std::isfinite(channel.zero)) {
      return error(Code::kUsage,
                   "a channel has gain {} and zero {}; both must be finite, and the gain not 0",
                   channel.gain, channel.zero);
    }
  }
  const Rate rate = description.clock.rate;
  if (description.clock.kind == Clock::Kind::kRate &&
      (std::min(rate.rows, rate.seconds) == 0 ||
       std::max(rate.rows, rate.seconds) > kMaxRateTerm)) {
    return error(Code::kUsage, "the rate {}/{} is out of range; each term must be from 1 to {}",
                 rate.rows, rate.seconds, kMaxRateTerm);
  }
  HARTLEY_TRY(check_image_shape(description.image));
  return check_labels(description.labels);
}

std::string image_text(ImageShape image) { return fmt::format("{}x{}", image.width, image.height); }

std::string shape_of(const Description& description) {
  return fmt::format(
      "{} x {}, {}{}", name_of(description.type), description.channels.size(),
      describe(description.clock),
      description.image.pixels() > 0 ? ", images of " + image_text(description.image) : "");
}

Status check_fits(const Description& rows, const Description& stream) {
  const Clock& given = rows.clock;
  const Clock& kept = stream.clock;
  // Rows with no clock carry nothing that a rate would contradict.
  const bool clock_fits =
      given.kind == Clock::Kind::kNone
          ? !stream.timestamped()
          : given.kind == kept.kind && __uint128_t{given.rate.rows} * kept.rate.seconds ==
                                           __uint128_t{kept.rate.rows} * given.rate.seconds;
  if (rows.type != stream.type || rows.channels.size() != stream.channels.size() || !clock_fits) {
    return error(Code::kMismatch,
                 "the stream holds {}, but the input is {}; a stream's type, channels and clock "
                 "are fixed, so send matching rows or use another stream",
                 shape_of(stream), shape_of(rows));
  }
  if (rows.image.pixels() > 0 && rows.image != stream.image) {
    return error(Code::kMismatch,
                 "the input has images of {}, but the stream has {}; a stream's image shape is "
                 "fixed, so use another stream",
                 image_text(rows.image),
                 stream.image.pixels() > 0 ? image_text(stream.image) : "none");
  }
  if (rows.timestamped() && given.relative != kept.relative) {
    return error(Code::kMismatch, "the stream's times count from {}, but the input's do not",
                 kept.relative ? "an unknown start" : "the epoch");
  }
  for (size_t c = 0; c < rows.channels.size(); ++c) {
    const Channel& in = rows.channels[c];
    const Channel& has = stream.channels[c];
    const auto differ = [](const std::string& a, const std::string& b) {
      return !a.empty() && !b.empty() && a != b;
    };
    const bool scaled = in.gain != 1 || in.zero != 0;
    if (differ(in.name, has.name) || differ(in.unit, has.unit) ||
        (scaled && (in.gain != has.gain || in.zero != has.zero))) {
      const auto text = [](const Channel& of) {
        return fmt::format("{} (unit {}, gain {}, zero {})", quoted_text(of.name),
                           quoted_text(of.unit), of.gain, of.zero);
      };
      return error(Code::kMismatch, "channel {} is {} in the stream, but {} in the input", c,
                   text(has), text(in));
    }
  }
  return {};
}

void write_description(ByteWriter& writer, const Description& description) {
  const std::vector<Channel>& channels = description.channels;
  writer.varint(static_cast<uint8_t>(description.type));
  writer.varint(channels.size());
  if (const Clock& clock = description.clock; clock.kind != Clock::Kind::kNone) {
    writer.section(kClock, [&](ByteWriter& body) {
      body.fixed(clock.kind);
      body.fixed<uint8_t>(clock.relative ? 1 : 0);
      if (clock.kind != Clock::Kind::kRate) return;
      body.varint(clock.rate.rows);
      body.varint(clock.rate.seconds);
    });
  }
  if (std::ranges::any_of(channels, [](const Channel& c) { return c.gain != 1 || c.zero != 0; })) {
    writer.section(kScales, [&](ByteWriter& body) {
      for (const Channel& channel : channels) {
        body.fixed(channel.gain);
        body.fixed(channel.zero);
      }
    });
  }
  if (!description.name.empty()) {
    writer.section(kName, [&](ByteWriter& body) { body.text(description.name); });
  }
  write_texts(writer, kNames, channels, &Channel::name);
  write_texts(writer, kUnits, channels, &Channel::unit);
  if (!description.labels.empty()) {
    writer.section(kLabels, [&](ByteWriter& body) {
      for (const auto& [key, value] : description.labels) {
        body.text(key);
        body.text(value);
      }
    });
  }
  if (description.image.pixels() == 0) return;
  writer.section(kImage, [&](ByteWriter& body) {
    body.varint(description.image.width);
    body.varint(description.image.height);
  });
}

Result<Description> parse_description(ByteView bytes) {
  const Status malformed(Code::kDamaged, "the description is malformed");
  ByteReader reader(bytes);
  const uint64_t type = reader.varint();
  const uint64_t channels = reader.varint();
  if (!reader.ok() || channels > kMaxChannels) return malformed;
  if (!is_sample_type(type)) {
    return error(Code::kUnsupported, "sample type {} is unknown to this version", type);
  }
  Description description{.type = static_cast<SampleType>(type),
                          .channels = std::vector<Channel>(channels)};
  while (reader.more()) {
    const uint64_t tag = reader.varint();
    ByteReader body(reader.sized());
    HARTLEY_TRY(parse_section(tag, body, description));
    if (!reader.ok() || !body.ok()) return malformed;
  }
  HARTLEY_TRY(check_description(description));
  if (!description.name.empty()) HARTLEY_TRY(check_stream_name(description.name));
  return description;
}

Description select_channels(Description description, std::span<const uint32_t> channels) {
  std::vector<Channel> kept;
  for (const uint32_t c : channels) {
    kept.push_back(description.channels.at(c));
    kept.back().name = description.channel_name(c);
  }
  description.channels = std::move(kept);
  return description;
}

void select_channels(RowBlock& block, const Description& description,
                     std::span<const uint32_t> channels) {
  Bytes kept(block.rows * channels.size() * width_of(description.type));
  with_width(width_of(description.type), [&]<typename Word>(Word) {
    const size_t row_bytes = description.row_bytes();
    uint8_t* to = kept.data();
    for (size_t at = 0; at < block.samples.size(); at += row_bytes) {
      for (const uint32_t c : channels) {
        store(load<Word>(&block.samples[at + c * sizeof(Word)]), to);
        to += sizeof(Word);
      }
    }
  });
  block.samples = std::move(kept);
  if (block.error_bounds.empty()) return;
  const std::vector<double> all = std::exchange(block.error_bounds, {});
  for (const uint32_t c : channels) block.error_bounds.push_back(all[c]);
}

Result<std::vector<uint32_t>> find_channels(std::span<const std::string> names,
                                            std::span<const std::string> wanted) {
  std::vector<uint32_t> found;
  for (const std::string& name : wanted) {
    uint64_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size()) index = parse_count(name).value_or(index);
    if (index >= names.size()) {
      const std::vector<std::string_view> known(names.begin(), names.end());
      return error(Code::kUsage,
                   "there is no column {}; give a name such as {}, or an index from 0 to {}",
                   quoted_text(name), quoted_text(nearest(name, known)), names.size() - 1);
    }
    found.push_back(static_cast<uint32_t>(index));
  }
  return found;
}

std::vector<std::string> channel_names(const Description& description) {
  std::vector<std::string> names(description.channels.size());
  for (size_t c = 0; c < names.size(); ++c) names[c] = description.channel_name(c);
  return names;
}

}  // namespace hartley
