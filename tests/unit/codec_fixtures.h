// What the codec's tests share.
#pragma once

#include <array>

#include "kernels/codec/frame.h"
#include "kernels/codec/frame_layout.h"

namespace hartley::testing {

// Every preset, and every stage and coder by name.
inline constexpr std::array kSpecs = {"fast",
                                      "default",
                                      "max",
                                      "delta+rans",
                                      "huffman",
                                      "arithmetic",
                                      "rle",
                                      "raw",
                                      "zstd",
                                      "decimal+lag+delta+multiple+lpc+rans",
                                      "dictionary+delta+rle+huffman",
                                      "lag+lpc+arithmetic",
                                      "dictionary+lag+multiple+rans",
                                      "bwt+mtf+rle+huffman",
                                      "scale+delta+delta+bwt+mtf+rans",
                                      "grid+lpc+rle+arithmetic",
                                      "wide_delta+dct+huffman",
                                      "wavelet53+rans",
                                      "wavelet97:shape=12x9+default",
                                      "spatial:shape=16x5"};
inline constexpr std::array kLossySpecs = {"quantize:abs=2.5", "quantize:rel=1e-3+dct+rle+huffman",
                                           "quantize:rel=1e-2+wavelet97+max",
                                           "quantize:abs=40+dictionary+delta+bwt+mtf+rle+rans"};

// Rewrites the checksums of a changed copy of `original`, as someone crafting a frame would.
inline void reseal(Bytes& frame, ByteView original) {
  const FrameView view = *parse_frame(original);
  const HeaderBytes header{frame.data(), load<uint32_t>(&original[HeaderBytes::kHeaderLengthAt]),
                           static_cast<uint32_t>(view.groups.size())};
  for (uint32_t i = 0; i < header.groups; ++i) {
    const ByteView bytes = view.groups[i].bytes;
    store(crc32c(ByteView(frame).subspan(bytes.data() - original.data(), bytes.size())),
          header.entry(i) + 6);
  }
  header.put_checksum(crc32c({header.data, header.checked()}));
}

}  // namespace hartley::testing
