// Any text is a SPEC that can be written out, read back and run, or gives an error.
#include <algorithm>
#include <cmath>

#include "corpus.h"
#include "engine/lane.h"
#include "engine/pipeline.h"
#include "kernels/codec/frame_cpu.h"

using namespace hartley;

namespace {

constexpr size_t kRows = 48;

const Description kShape{.type = SampleType::kF32, .channels = {{}}};

RowBlock some_rows() {
  std::vector<float> values(kRows);
  for (size_t i = 0; i < kRows; ++i) values[i] = static_cast<float>(i * i % 17) - 4.5F;
  return {RowOffset(), kRows, values_of<uint8_t>(bytes_of(values))};
}

void try_measure(std::string_view text, const Clock& clock) {
  const Result<MeasureSpec> spec = parse_measure(text, {clock, "", "", kRows});
  if (!spec.ok()) return HARTLEY_CHECK(!spec.status().message().empty());
  // A stream's record has this text, so the daemon could not start if it did not parse.
  const Result<MeasureSpec> again = parse_measure(spec->text(), {clock});
  HARTLEY_CHECK(again.ok() && again->text() == spec->text() && again->label() == spec->label());
  if (spec->window > kRows || !Pipeline::check_results(kShape, *spec).ok()) return;
  const RowBlock rows = slice(some_rows(), RowOffset(), RowOffset(spec->window));
  const JobPtr job =
      Job::measuring(Layout::of(kShape), SpanList(rows.samples), {&spec->measure, 1});
  HARTLEY_CHECK(make_cpu_lane()->run(std::array{job.get()}).ok());
  HARTLEY_CHECK(job->runs[0].results.values.size() == spec->measure->width());
}

void try_codec(std::string_view text) {
  const Result<Codec> codec = parse_codec(text, kShape);
  if (!codec.ok()) return HARTLEY_CHECK(!codec.status().message().empty());
  HARTLEY_CHECK(parse_codec(codec->spec)->chain == codec->chain);
  Scratch scratch;
  const RowBlock rows = some_rows();
  const RowBlock back =
      *decode_frame(encode_frame(frame_input(kShape, codec->chain, rows), scratch), scratch);
  const Loss& loss = codec->chain.loss;
  if (!loss.any()) return HARTLEY_CHECK(back == rows);
  constexpr double kRange = 16;
  HARTLEY_CHECK(std::ranges::equal(
      values_of<float>(back.samples), values_of<float>(rows.samples), [&](double a, double b) {
        return std::abs(a - b) <= loss.bound_of(0) * (loss.is_relative ? kRange : 1);
      }));
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  fuzz::write_seeds(fuzz::seeds_of({"shannon:bins=32,range=-6..6,normalize=true,nan=omit,as=a",
                                    "shannon:edges=0/1/5,window=20ms,hop=3",
                                    "renyi:alpha=inf",
                                    "sample:m=2,r_std=0.2,window=40",
                                    "approximate:m=1,r=0.5",
                                    "permutation:order=3,delay=2",
                                    "differential:method=van_es",
                                    "spectral",
                                    "lz76:binarize=median",
                                    "histogram:intervals=0..2/1..inf",
                                    "histogram:bins=4",
                                    "std",
                                    "diff_rms",
                                    "clipped",
                                    "missing",
                                    "default",
                                    "max",
                                    "delta+huffman",
                                    "rle+rans",
                                    "arithmetic",
                                    "quantize:abs=0.5+wavelet97:levels=3,dims=1+max",
                                    "quantize:rel=1e-2+dct:block=8,shape=8x3+rle+huffman",
                                    "dictionary+spatial:shape=6x4+lpc+bwt+mtf+rle+rans"}),
                    *count, *arguments);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = text_of({data, size});
  for (const Clock& clock : {Clock(), Clock{Clock::Kind::kRate, {1000, 1}}})
    try_measure(text, clock);
  try_codec(text);
  return 0;
}
