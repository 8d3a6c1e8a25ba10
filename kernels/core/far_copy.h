#pragma once

#include "kernels/core/span_list.h"

namespace hartley {

// Copies bytes that this core will not read again. It writes past the caches, where memcpy would
// first fetch each line of `to` from memory.
void far_copy(const SpanList& from, uint8_t* to);

}  // namespace hartley
