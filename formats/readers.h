// The formats behind open_sources() and open_sink(). A source's input and options outlive it.
#pragma once

#include "formats/rows.h"

namespace hartley {

Result<std::unique_ptr<Source>> open_raw_source(Input& input, const SourceOptions& options);
Result<std::unique_ptr<Source>> open_hty_source(Input& input, const SourceOptions& options);
// It takes options.columns itself, since those left out need not hold numbers.
Result<std::unique_ptr<Source>> open_table_source(Input& input, const SourceOptions& options);
// Null if the samples are coded. The input has then not moved, and is for open_sound_source().
Result<std::unique_ptr<Source>> open_wav_source(Input& input, const SourceOptions& options);

// These need an input with a size. The last two take options.columns and options.rate themselves.
Result<std::unique_ptr<Source>> open_sound_source(Input& input, const SourceOptions& options);
Result<std::unique_ptr<Source>> open_npy_source(Input& input, const SourceOptions& options);
Result<Sources> open_edf_sources(Input& input, const SourceOptions& options);
Result<Sources> open_wfdb_sources(Input& header, const SourceOptions& options);

std::unique_ptr<Sink> open_raw_sink(Output& output);
std::unique_ptr<Sink> open_hty_sink(Output& output, const Description& description);
std::unique_ptr<Sink> open_table_sink(Output& output, const Description& description,
                                      char separator);
Result<std::unique_ptr<Sink>> open_wav_sink(Output& output, const Description& description);
Result<std::unique_ptr<Sink>> open_npy_sink(Output& output, const Description& description);

// This label marks i32 samples that came from a 24-bit file, so that they go back into one.
constexpr const char* kWavBitsLabel = "wav_bits";

}  // namespace hartley
