// The formats behind open_source() and open_sink().
#pragma once

#include "formats/rows.h"

namespace hartley {

Result<std::unique_ptr<Source>> open_raw_source(Input& input, const SourceOptions& options);
Result<std::unique_ptr<Source>> open_csv_source(Input& input, const SourceOptions& options);
Result<std::unique_ptr<Source>> open_wav_source(Input& input);

std::unique_ptr<Sink> open_raw_sink(Output& output);
std::unique_ptr<Sink> open_csv_sink(Output& output, const Description& description);
Result<std::unique_ptr<Sink>> open_wav_sink(Output& output, const Description& description);

}  // namespace hartley
