// What the codec's tests share.
#pragma once

#include <array>

#include "kernels/codec/frame.h"
#include "kernels/codec/frame_layout.h"

namespace hartley::testing {

// Every preset, and every stage and coder by name.
constexpr std::array kSpecs = {"fast",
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
                               "dictionary+lag+multiple+rans"};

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
