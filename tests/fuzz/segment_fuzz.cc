// With any bytes for a segment and for the journal, a data folder can be checked, and either fails
// to open with an error or can be read and repaired.
#include "../unit/fake_disk.h"
#include "corpus.h"
#include "daemon/log.h"
#include "daemon/store/check.h"
#include "daemon/store/frame_walk.h"
#include "daemon/store/local_store.h"
#include "daemon/store/record_log.h"
#include "formats/hty.h"
#include "kernels/codec/frame_cpu.h"
#include "kernels/codec/frame_layout.h"

using namespace hartley;
using testing::FakeDisk;

namespace {

constexpr StreamId kId{7};
// The input is a segment, and then the bodies of journal records, each behind one of these.
constexpr std::string_view kBetween = "\xFF\xFE\xFD";

const Description kShape{"a", SampleType::kI16, {{}}, {Clock::Kind::kRate, {10, 1}}};

RowBlock rows_from(uint64_t first) {
  return {RowOffset(first),
          8,
          Bytes(16, static_cast<uint8_t>(first)),
          {},
          {{{RowOffset(first), 5}}, {RowOffset(first + 1)}}};
}

LocalStoreOptions options_for(std::shared_ptr<FakeDisk> disk) {
  return {.folder = "/data", .least_reserve_bytes = 0, .files = std::move(disk)};
}

std::shared_ptr<FakeDisk> with_empty_stream() {
  const auto disk = std::make_shared<FakeDisk>();
  (*open_local_store(options_for(disk)))->save({kId, kShape, "fast"}, [](const Status&) {});
  HARTLEY_CHECK(disk->make_folder("/data/segments/" + to_string(kId)).ok());
  return disk;
}

// Mutations would otherwise seldom get past a header.
void mend_header_checksums(Bytes& segment) {
  for (size_t at = 0; (at = text_of(segment).find(text_of(kFrameMarker), at)) != std::string::npos;
       ++at) {
    const std::span<uint8_t> frame = std::span(segment).subspan(at);
    if (!frame_length(frame).ok()) continue;
    const size_t length = load<uint32_t>(&frame[HeaderBytes::kHeaderLengthAt]);
    if (length <= frame.size()) store(crc32c(frame.first(length - 4)), &frame[length - 4]);
  }
}

void put_files(FakeDisk& disk, std::string_view input) {
  const ByteView first = bytes_of(input.substr(0, input.find(kBetween)));
  Bytes segment(first.begin(), first.end());
  if (input.size() % 4 != 0) mend_header_checksums(segment);
  Bytes journal;
  for (input.remove_prefix(first.size()); !input.empty();) {
    input.remove_prefix(kBetween.size());
    const ByteView body = bytes_of(input.substr(0, input.find(kBetween)));
    input.remove_prefix(body.size());
    const size_t start = journal.size();
    journal.resize(start + kRecordHeadBytes);
    ByteWriter(journal).raw(body);
    write_head(std::span(journal).subspan(start), start, {start, kId, RowOffset::max().value});
  }
  for (const auto& [path, bytes] :
       {std::pair("segments/" + to_string(kId) + "/0000000000000000000.hty", segment),
        std::pair(std::string("journal/000000000001.log"), journal)})
    HARTLEY_CHECK((*disk.open("/data/" + path, FileSystem::Mode::kWrite))->write(0, bytes).ok());
}

// Gives the rows that could be read.
Result<uint64_t> read_all(const std::shared_ptr<FakeDisk>& disk) {
  HARTLEY_ASSIGN(const auto store, open_local_store(options_for(disk)));
  const RowOffset end = store->take_streams().at(0).extent.end;
  FrameWalk walk(*store, kId);
  uint64_t rows = 0;
  for (RowOffset at; at < end;) {
    HARTLEY_ASSIGN(const FrameWalk::Step step, walk.at(at, end));
    HARTLEY_CHECK(step.end > at);
    rows += step.frame ? step.end - at : 0;
    at = step.end;
  }
  return rows;
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  log::set_level(log::Level::kOff);
  Bytes seed = hty_header(kShape, Ending::kOpen);
  Scratch scratch;
  for (const uint64_t first : {0, 8, 16})
    ByteWriter(seed).raw(
        encode_frame(frame_input(kShape, Codec().chain, rows_from(first)), scratch));
  std::vector<Bytes> seeds = {seed};
  for (const uint64_t first : {20, 28}) {
    ByteWriter(seed).raw(bytes_of(kBetween));
    serialize({rows_from(first), Bookmark{RowOffset(first + 8), "b"}}, seed);
  }
  seeds.push_back(seed);
  fuzz::write_seeds(seeds, *count, *arguments);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::shared_ptr<FakeDisk> empty = with_empty_stream();
  const std::shared_ptr<FakeDisk> disk = empty->copy();
  put_files(*disk, text_of({data, size}));
  std::ignore = check_folder(options_for(disk));
  const Result<uint64_t> rows = read_all(disk);
  if (!rows.ok() || !repair_folder(options_for(disk)).ok()) return 0;
  HARTLEY_CHECK(!check_folder(options_for(disk))->has_damage());
  HARTLEY_CHECK(*read_all(disk) >= *rows);
  return 0;
}
