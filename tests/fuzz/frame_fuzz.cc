// Any bytes either decode to the rows that their header promises or give an error, and the outcome
// depends on neither the instruction set nor what earlier frames left in the scratch memory.
#include <hwy/targets.h>

#include "corpus.h"
#include "frame_seeds.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/core/error.h"

namespace hartley::fuzz {
namespace {

Scratch used_scratch;

void check_frame(ByteView frame) {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  // Only new scratch is as small as this frame needs, and so shows an overrun.
  Scratch fresh;
  hwy::SetSupportedTargetsForTest(targets[crc32c(frame) % targets.size()]);
  const Result<RowBlock> rows = decode_frame(frame, fresh);
  hwy::SetSupportedTargetsForTest(targets.front());
  const Result<RowBlock> again = decode_frame(frame, used_scratch);
  HARTLEY_CHECK(rows.ok() == again.ok());
  if (!rows.ok()) return HARTLEY_CHECK(!rows.status().ok() && !rows.status().message().empty());

  HARTLEY_CHECK(*rows == *again);
  const FrameView view = *parse_frame(frame);
  HARTLEY_CHECK(rows->samples.size() + bytes_of(rows->times).size() == view.header.raw_bytes());
  for (const StoredGroup& group : view.groups) HARTLEY_CHECK(list_chains(group, fresh).ok());
}

}  // namespace
}  // namespace hartley::fuzz

// The seeds are made even when one file is replayed, since that fills the used scratch.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  hartley::fuzz::write_seeds(hartley::fuzz::make_seeds(hartley::fuzz::used_scratch), *count,
                             *arguments);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  hartley::fuzz::check_frame({data, size});
  return 0;
}
