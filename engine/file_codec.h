// Whole .hty files through the engine, in bounded memory.
#pragma once

#include "engine/offline.h"
#include "formats/hty.h"
#include "formats/rows.h"
#include "hartley/stream.h"

namespace hartley {

// Writes the source's rows as a closed file, and returns their size with their times.
Result<uint64_t> encode_file(Engine& engine, Source& source, const Chain& chain, Output& output,
                             const std::optional<Ration>& ration = {});

// These are called in offset order. An error from one ends the decoding with it.
struct DecodeHandlers {
  std::function<Status(const RowBlock&)> rows;
  // The file lacks these rows, or their frame does not decode.
  std::function<Status(const Gap&)> gap;
  // Damage hides whatever follows the rows before `end`, so nothing comes after this.
  std::function<Status(const Status& damage, RowOffset end)> cut;
  bool skips_damage = false;  // A frame whose header is damaged is a gap, if others follow it.
};

Status decode_file(Engine& engine, HtyReader& reader, const DecodeHandlers& handlers,
                   const std::optional<Ration>& ration = {});

}  // namespace hartley
