// pcodec as a peer, through its Python package.
#pragma once

#include "figures.h"

namespace hartley::bench {

// The default level on each channel, from and to interleaved rows, for `seconds` each way. An error
// says why it is skipped.
Result<Figure> run_pcodec(const Setup& setup, const Signal& signal, double seconds);

}  // namespace hartley::bench
