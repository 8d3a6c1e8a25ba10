// `bwt`, `mtf` and `rle` over bytes, on the calling thread.
#pragma once

#include "kernels/codec/byte_layout.h"
#include "kernels/codec/team_cpu.h"

namespace hartley {

// The whole group.
Bytes encode_text(ByteView text, ByteStages stages, Scratch& scratch);

// With `trace`, it lists the pieces' stages, at their positions in the group.
DecodedGroup decode_text(const GroupShape& shape, ByteView stored, ByteHead& head, Bytes& text,
                         Scratch& scratch, codec::Trace* trace = nullptr);

}  // namespace hartley
