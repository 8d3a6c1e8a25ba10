// The rANS loops on the CPU's vector units: a stripe to each vector lane.
#pragma once

#include "kernels/codec/stages/rans.h"

namespace hartley::codec {

void encode_rans_on_cpu(const RansEncoding& job);
bool decode_rans_on_cpu(const RansDecoding& job);

}  // namespace hartley::codec
