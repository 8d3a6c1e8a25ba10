// The JSON of a codec's design, as docs/http.md has it.
#pragma once

#include "daemon/http/json.h"
#include "engine/stage_trace.h"

namespace hartley {

// What the rows are, and which codecs suit them.
Json to_json(const Specimen& specimen);
Json to_json(const Deviation& deviation);
Json to_json(const StageTrace& trace);

}  // namespace hartley
