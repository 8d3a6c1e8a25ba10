#pragma once

#include <nlohmann/json.hpp>

#include "hartley/types.h"

namespace hartley::cli {

using Json = nlohmann::ordered_json;

inline Json json_of(const Description& description) {
  constexpr std::array kClocks = {"none", "rate", "timestamps"};
  Json json = {{"name", description.name},
               {"type", name_of(description.type)},
               {"channels", Json::array()},
               {"clock", kClocks.at(static_cast<size_t>(description.clock.kind))},
               {"labels", description.labels}};
  for (size_t c = 0; c < description.channels.size(); ++c) {
    const Channel& channel = description.channels[c];
    json["channels"].push_back({{"name", description.channel_name(c)},
                                {"unit", channel.unit},
                                {"gain", channel.gain},
                                {"zero", channel.zero}});
  }
  if (description.clock.kind == Clock::Kind::kRate) json["rate"] = description.clock.rate.hertz();
  if (description.clock.kind != Clock::Kind::kNone) json["relative"] = description.clock.relative;
  if (const ImageShape image = description.image; image.pixels() > 0)
    json["image"] = {{"width", image.width}, {"height", image.height}};
  return json;
}

}  // namespace hartley::cli
