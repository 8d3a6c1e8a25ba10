// The formats' names, and the choice of a sink.
#include "formats/rows.h"

#include <algorithm>
#include <cmath>

#include "formats/readers.h"
#include "kernels/codec/loss.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

constexpr std::array<std::string_view, 9> kFormatNames = {"raw", "csv",  "tsv", "wav", "hty",
                                                          "npy", "flac", "edf", "wfdb"};

// Hands the rows on as f64 in their units.
class PhysicalSink final : public Sink {
 public:
  PhysicalSink(Description stored, std::unique_ptr<Sink> inner)
      : stored_(std::move(stored)), inner_(std::move(inner)) {}

  Status write(const RowBlock& block) override {
    RowBlock physical{
        block.first, block.rows,  Bytes(block.rows * stored_.channel_count() * sizeof(double)),
        block.times, block.marks, block.error_bounds};
    for (size_t c = 0; double& bound : physical.error_bounds)
      bound = std::min(bound * std::abs(stored_.channels[c++].gain),
                       std::numeric_limits<double>::max());
    with_type(stored_.type, [&]<typename T>(T) {
      for (size_t row = 0, at = 0; row < block.rows; ++row) {
        for (const Channel& channel : stored_.channels) {
          const auto sample = static_cast<double>(load<T>(&block.samples[at * sizeof(T)]));
          store(Scale{channel.gain, channel.zero}(sample),
                &physical.samples[at++ * sizeof(double)]);
        }
      }
    });
    return inner_->write(physical);
  }

  Status finish() override { return inner_->finish(); }

 private:
  const Description stored_;
  const std::unique_ptr<Sink> inner_;
};

Result<std::unique_ptr<Sink>> open_plain_sink(Output& output, Format format,
                                              const Description& description) {
  if (format == Format::kRaw) return open_raw_sink(output);
  if (is_table(format))
    return open_table_sink(output, description, format == Format::kTsv ? '\t' : ',');
  if (format == Format::kWav) return open_wav_sink(output, description);
  if (format == Format::kNpy) return open_npy_sink(output, description);
  if (format == Format::kHty) return open_hty_sink(output, description);
  return error(Code::kUsage, "{} can be read but not written; use raw, csv, tsv, npy, wav or hty",
               kFormatNames[static_cast<size_t>(format)]);
}

}  // namespace

Status Sink::write_frame(ByteView frame) {
  Scratch scratch;
  HARTLEY_ASSIGN(const RowBlock rows, decode_with_bounds(frame, scratch));
  return write(rows);
}

Result<Format> parse_format(std::string_view name) {
  if (name == "bdf") return Format::kEdf;
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) return unknown_name("format", name, kFormatNames);
  return static_cast<Format>(found - kFormatNames.begin());
}

std::optional<Format> format_of_extension(std::string_view path) {
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return std::nullopt;
  const std::string extension = lower_case(path.substr(dot + 1));
  if (extension == "bin") return Format::kRaw;
  if (extension == "hea") return Format::kWfdb;
  const Result<Format> format = parse_format(extension);
  return format.ok() ? std::optional(*format) : std::nullopt;
}

bool is_calibrated(const Description& description) {
  return std::ranges::any_of(description.channels,
                             [](const Channel& c) { return c.gain != 1 || c.zero != 0; });
}

Result<std::unique_ptr<Sink>> open_sink(Output& output, Format format,
                                        const Description& description, Values values) {
  if (!is_calibrated(description)) return open_plain_sink(output, format, description);
  Description written = description;
  if (values == Values::kStored) {
    // A table would show the unit beside numbers that are not in it.
    for (Channel& channel : written.channels) {
      if (is_table(format) && (channel.gain != 1 || channel.zero != 0)) channel.unit.clear();
    }
    return open_plain_sink(output, format, written);
  }
  written.type = SampleType::kF64;
  for (Channel& channel : written.channels) channel = {channel.name, channel.unit};
  HARTLEY_ASSIGN(std::unique_ptr<Sink> inner, open_plain_sink(output, format, written));
  return {std::make_unique<PhysicalSink>(description, std::move(inner))};
}

}  // namespace hartley
