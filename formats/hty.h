// A .hty file is a header and then frames. docs/format.md has the layout.
#pragma once

#include "formats/io.h"
#include "kernels/codec/frame.h"

namespace hartley {

constexpr std::array<uint8_t, 4> kHtyMarker = {0x89, 'H', 'T', 'Y'};
// The marker, the version, the flags and the header's length.
constexpr size_t kHtyPrefixBytes = 10;

// A closed file ends in a trailer, so that a cut between frames shows. A segment stays open.
enum class Ending : uint8_t { kOpen, kClosed };

struct HtyHeader {
  Description description;
  Ending ending = Ending::kOpen;
};

Bytes hty_header(const Description& description, Ending ending);
// The header's length, from its first kHtyPrefixBytes.
Result<size_t> hty_header_length(ByteView prefix);
Result<HtyHeader> parse_hty_header(ByteView bytes);

// Fails unless the frame holds rows of this type, width and clock.
Status check_frame(const FrameHeader& header, const Description& description);

// The error with a frame's place in front.
Status at_frame(const Status& status, const std::string& place);

// Writes a closed file.
class HtyWriter {
 public:
  HtyWriter(Output& output, const Description& description)
      : output_(output), header_(hty_header(description, Ending::kClosed)) {}

  Status write(ByteView frame);
  Status finish();

 private:
  Output& output_;
  Bytes header_;  // Until it is written.
  uint32_t frames_ = 0;
};

class HtyReader {
 public:
  struct Frame {
    Bytes bytes;
    FrameHeader header;
    std::string place;  // For messages.
  };

  static Result<HtyReader> open(Input& input);

  const Description& description() const { return header_.description; }
  // The next frame, with its header checked; none at the end.
  Result<std::optional<Frame>> next();
  // After next() has failed with kDamaged, moves on to a later frame. Returns whether there is one.
  Result<bool> skip_damage();

 private:
  HtyReader(Input& input, HtyHeader header) : input_(&input), header_(std::move(header)) {}
  Result<Frame> read_frame(ByteView prefix);
  Status read_trailer();

  Input* input_;
  HtyHeader header_;
  uint32_t frames_ = 0;
  RowOffset end_;
};

}  // namespace hartley
