#include "daemon/http/design_json.h"

#include <cmath>

#include "engine/candidates.h"

namespace hartley {
namespace {

Json shape_json(ImageShape image) { return {{"width", image.width}, {"height", image.height}}; }

Json portrait_json(const Portrait& portrait) {
  Json json = Json::object();
  json["count"] = portrait.count;
  json["distinct"] = portrait.distinct;
  json["entropy"] = portrait.entropy;
  json["min"] = portrait.least;
  json["max"] = portrait.greatest;
  json["histogram"] = {{"low", portrait.low}, {"high", portrait.high}, {"counts", portrait.bins}};
  json["start"] = portrait.start;
  if (portrait.image.pixels() > 0) json["image"] = shape_json(portrait.image);
  Json& values = json["values"] = Json::array();
  // Most are integers, whose text is half as long without ".0".
  for (const double value : portrait.excerpt) {
    const bool is_integer = std::abs(value) < 0x1p53 && value == std::trunc(value);
    values.push_back(is_integer ? Json(static_cast<int64_t>(value)) : Json(value));
  }
  return json;
}

Json traced_json(const TracedStage& stage) {
  Json json = {{"stage", stage.stage}, {"implied", stage.is_implied}, {"bits", stage.bits}};
  json["encode_ns"] = stage.encoding.count();
  for (const TracedPlane& plane : stage.planes) {
    Json& added = json["planes"].emplace_back(portrait_json(plane.values));
    added["name"] = plane.name;
    added["stages"] = plane.stages;
    added["bytes"] = plane.bytes;
  }
  return json;
}

}  // namespace

Json to_json(const Specimen& specimen) {
  const Description& description = specimen.description;
  Json json = Json::object();
  json["type"] = name_of(description.type);
  for (uint32_t c = 0; c < description.channel_count(); ++c)
    json["channels"].push_back(description.channel_name(c));
  if (description.image.pixels() > 0) json["image"] = shape_json(description.image);
  json["start"] = specimen.rows.first.value;
  json["end"] = specimen.rows.end().value;
  json["whole"] = specimen.is_whole;
  json["raw_bytes"] = specimen.raw_bytes();
  Json& candidates = json["candidates"] = lossless_candidates(specimen);
  if (const std::vector<std::string> bounds = usual_bounds(specimen); !bounds.empty()) {
    for (const std::string& spec : lossy_candidates(specimen, bounds[bounds.size() / 2]))
      candidates.push_back(spec);
  }
  return json;
}

Json to_json(const Deviation& deviation) {
  return {{"max", deviation.largest},
          {"rms", deviation.rms},
          {"max_share", deviation.largest_share},
          {"rms_share", deviation.rms_share}};
}

Json to_json(const StageTrace& trace) {
  Json json = {{"start", trace.first.value}, {"end", trace.end.value}, {"at", trace.at.value}};
  json["samples"] = portrait_json(trace.samples);
  json["stages"] = Json::array();
  for (const TracedStage& stage : trace.stages) json["stages"].push_back(traced_json(stage));
  if (trace.decoded) json["decoded"] = portrait_json(*trace.decoded);
  if (trace.error) json["error"] = portrait_json(*trace.error);
  return json;
}

}  // namespace hartley
