#include "kernels/codec/byte_stages_gpu.h"

#include <algorithm>

#include "kernels/codec/byte_kernels.h"

namespace hartley::gpu {
namespace {

struct Tuning {
  // The working memory for a byte of text, and the most bytes that go through the stages together.
  static constexpr size_t kBytesPerByte = 56;
  static constexpr size_t kMostSliceBytes = size_t{64} << 20;
  // Up to here a short text's padding costs less than the launches of another slice.
  static constexpr size_t kMostPaddedBytes = size_t{4} << 20;
  static constexpr uint32_t kPitchUnit = 16;
};

struct Text {
  size_t group;
  ByteHead head;
  const uint8_t* pieces = nullptr;  // For decoding.
};

// Texts with the same stages, the longest first.
using Slice = std::span<Text>;

template <typename Run>
void for_each_slice(std::vector<Text>& texts, Workspace& workspace, Run run) {
  const auto kind = [](const Text& text) {
    const ByteStages& stages = text.head.stages;
    return std::tuple(stages.coder, stages.bwt, stages.mtf, stages.rle);
  };
  std::ranges::sort(texts, std::greater(),
                    [&](const Text& text) { return std::pair(kind(text), text.head.length); });
  const size_t most =
      std::min(Tuning::kMostSliceBytes, workspace.device_bytes_left() / Tuning::kBytesPerByte);
  for (Slice left = texts; !left.empty();) {
    const size_t longest = left[0].head.length;
    size_t count = 1;
    while (count < std::min<size_t>(left.size(), ByteRuns::kMostCount) &&
           (count + 1) * longest <= most && kind(left[count]) == kind(left[0]) &&
           (left[count].head.length >= longest / 2 ||
            (count + 1) * longest <= Tuning::kMostPaddedBytes))
      ++count;
    const Workspace::Loan loan(workspace);
    run(left.first(count));
    left = left.subspan(count);
  }
}

// Room for each text's bytes or its symbols, as `length` says.
ByteRuns runs_for(Slice slice, uint32_t ByteHead::* length, Workspace& workspace) {
  std::vector<uint32_t> lengths;
  for (const Text& text : slice) lengths.push_back(text.head.*length);
  const uint32_t pitch = round_up(std::ranges::max(lengths), Tuning::kPitchUnit);
  return {workspace.device<uint8_t>(pitch * slice.size()), workspace.upload(lengths), pitch,
          static_cast<uint32_t>(slice.size())};
}

// Gives the residuals that the stages leave, and sets the heads but for the pieces' lengths.
ByteRuns run_stages(Slice slice, std::span<const GroupToEncode> groups, Workspace& workspace) {
  const ByteStages stages = slice[0].head.stages;
  ByteRuns runs = runs_for(slice, &ByteHead::length, workspace);
  std::vector<ByteCopy> copies;
  for (const Text& text : slice)
    copies.push_back(
        {groups[text.group].to, runs.bytes + copies.size() * runs.pitch, text.head.length});
  copy_all(copies, workspace);
  const uint32_t walks = runs.walks();
  auto* const starts = workspace.pinned<uint32_t>(slice.size() * walks);
  if (stages.bwt) sort_blocks(runs, starts, workspace);
  if (stages.mtf) move_to_front(runs, workspace);
  if (stages.rle) {
    auto* const symbols = workspace.device<uint8_t>(size_t{2} * runs.size());
    auto* const counts = workspace.device<uint32_t>(runs.count);
    shorten_runs(runs, symbols, counts, workspace);
    runs = {symbols, counts, 2 * runs.pitch, runs.count};
  }
  to_residuals(runs, workspace);
  const uint32_t* const symbols = workspace.download(runs.lengths, runs.count);
  workspace.wait();
  for (size_t i = 0; i < slice.size(); ++i) {
    ByteHead& head = slice[i].head;
    head.symbols = symbols[i];
    if (stages.bwt) head.starts.assign(starts + i * walks, starts + i * walks + head.walks());
  }
  return runs;
}

void encode_slice(Slice slice, std::span<const GroupToEncode> groups, EncodedGroup* outcomes,
                  Workspace& workspace) {
  const ByteRuns runs = run_stages(slice, groups, workspace);
  std::vector<GroupToEncode> pieces;
  for (size_t i = 0; i < slice.size(); ++i) {
    const ByteHead& head = slice[i].head;
    for (uint32_t k = 0; k < head.pieces(); ++k) {
      const GroupShape piece = head.piece(k);
      pieces.push_back({piece, head.piece_recipe(), runs.bytes + i * runs.pitch + piece.first_row,
                        workspace.device<uint8_t>(piece.most_bytes())});
    }
  }
  auto* const coded = workspace.pinned<EncodedGroup>(pieces.size());
  encode_groups(pieces, workspace.upload(pieces), coded, workspace);
  workspace.wait();

  std::vector<ByteCopy> copies;
  const auto put = [&](ByteView bytes, uint8_t* to) {
    auto* const staged = workspace.pinned<uint8_t>(bytes.size());
    std::ranges::copy(bytes, staged);
    copies.push_back({staged, to, static_cast<uint32_t>(bytes.size())});
  };
  for (size_t first = 0; Text & text : slice) {
    const GroupToEncode& group = groups[text.group];
    ByteHead& head = text.head;
    uint32_t total = 0;
    for (uint32_t k = 0; k < head.pieces(); ++k)
      total += head.piece_bytes.emplace_back(coded[first + k].bytes);
    Bytes start;
    head.write(start);
    uint32_t& at = outcomes[text.group].bytes = start.size();
    if (at + total > group.shape.raw_bytes()) {
      start = {static_cast<uint8_t>(Stage::kRaw)};
      copies.push_back({group.values, group.to + 1, group.shape.raw_bytes()});
      at = group.shape.most_bytes();
    } else {
      for (uint32_t k = 0; k < head.pieces(); at += head.piece_bytes[k++])
        copies.push_back({pieces[first + k].to, group.to + at, head.piece_bytes[k]});
    }
    put(start, group.to);
    first += head.pieces();
  }
  copy_all(copies, workspace);
}

// Returns when they are done.
const DecodedGroup* decode_now(const std::vector<GroupToDecode>& groups, Workspace& workspace) {
  auto* const outcomes = workspace.pinned<DecodedGroup>(groups.size());
  std::fill_n(outcomes, groups.size(), DecodedGroup());
  decode_groups(groups, workspace.upload(groups), outcomes, workspace);
  workspace.wait();
  return outcomes;
}

// Gives the texts, and sets the flag of each whose runs are wrong.
ByteRuns undo_stages(Slice slice, ByteRuns runs, bool* are_wrong, Workspace& workspace) {
  const ByteStages stages = slice[0].head.stages;
  to_symbols(runs, workspace);
  if (stages.rle) {
    const ByteRuns symbols = std::exchange(runs, runs_for(slice, &ByteHead::length, workspace));
    lengthen_runs(symbols, runs, are_wrong, workspace);
  }
  if (stages.mtf) move_from_front(runs, workspace);
  if (stages.bwt) {
    std::vector<uint32_t> starts(slice.size() * runs.walks());
    for (size_t i = 0; i < slice.size(); ++i)
      std::ranges::copy(slice[i].head.starts, &starts[i * runs.walks()]);
    unsort_blocks(runs, workspace.upload(starts), workspace);
  }
  return runs;
}

void decode_slice(Slice slice, std::span<const GroupToDecode> groups, DecodedGroup* outcomes,
                  Workspace& workspace) {
  const ByteRuns symbols = runs_for(slice, &ByteHead::symbols, workspace);
  std::vector<GroupToDecode> parts;
  std::vector<size_t> owners;
  const auto decode_parts = [&] {
    const DecodedGroup* const own = decode_now(parts, workspace);
    for (size_t k = 0; k < parts.size(); ++k) {
      if (outcomes[owners[k]].is_sound) outcomes[owners[k]] = own[k];
    }
    parts.clear();
    owners.clear();
  };
  for (size_t i = 0; i < slice.size(); ++i) {
    const ByteHead& head = slice[i].head;
    const uint8_t* stored = slice[i].pieces;
    for (uint32_t k = 0; k < head.pieces(); stored += head.piece_bytes[k++]) {
      const GroupShape piece = head.piece(k);
      parts.push_back({piece, stored, head.piece_bytes[k], 0,
                       symbols.bytes + i * symbols.pitch + piece.first_row});
      owners.push_back(slice[i].group);
    }
  }
  decode_parts();
  auto* const are_wrong = workspace.pinned<bool>(slice.size());
  std::fill_n(are_wrong, slice.size(), false);
  const ByteRuns texts = undo_stages(slice, symbols, are_wrong, workspace);
  workspace.wait();
  for (size_t i = 0; i < slice.size(); ++i) {
    const size_t index = slice[i].group;
    if (outcomes[index].is_sound && are_wrong[i]) outcomes[index] = {false};
    if (!outcomes[index].is_sound) continue;
    parts.push_back({groups[index].shape, texts.bytes + i * texts.pitch, slice[i].head.length, 0,
                     groups[index].values});
    owners.push_back(index);
  }
  decode_parts();
}

}  // namespace

void encode_texts(std::span<const TextToEncode> texts, std::span<const GroupToEncode> groups,
                  EncodedGroup* outcomes, Workspace& workspace) {
  if (texts.empty()) return;
  auto* const known = workspace.pinned<EncodedGroup>(groups.size());
  workspace.copy(known, outcomes, groups.size() * sizeof *known);
  workspace.wait();
  std::vector<Text> all;
  for (const auto& [group, stages] : texts) all.push_back({group, {stages, known[group].bytes}});
  for_each_slice(all, workspace,
                 [&](Slice slice) { encode_slice(slice, groups, known, workspace); });
  workspace.copy(outcomes, known, groups.size() * sizeof *known);
}

void decode_texts(std::span<const size_t> indexes, std::span<const GroupToDecode> groups,
                  DecodedGroup* outcomes, Workspace& workspace) {
  std::vector<ByteCopy> starts;
  for (const size_t index : indexes) {
    const uint32_t bytes = std::min(groups[index].bytes, ByteHead::kMostBytes);
    starts.push_back({groups[index].stored, workspace.pinned<uint8_t>(bytes), bytes});
  }
  copy_all(starts, workspace);
  workspace.wait();
  std::vector<Text> all;
  for (size_t i = 0; i < indexes.size(); ++i) {
    const GroupToDecode& group = groups[indexes[i]];
    ByteView start(starts[i].to, starts[i].bytes);
    if (!has_byte_stages(start)) continue;
    Text text{indexes[i]};
    outcomes[text.group] = text.head.parse(group.shape, group.bytes, start);
    text.pieces = group.stored + (starts[i].bytes - start.size());
    if (outcomes[text.group].is_sound) all.push_back(std::move(text));
  }
  for_each_slice(all, workspace,
                 [&](Slice slice) { decode_slice(slice, groups, outcomes, workspace); });
}

}  // namespace hartley::gpu
