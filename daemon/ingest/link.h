// One call's hold on one stream as its writer.
#pragma once

#include <functional>
#include <memory>

#include "hartley/stream.h"

namespace hartley {

struct Acks {
  RowOffset accepted;
  RowOffset durable;
  RowOffset limit;
  RowOffset framed;
  RowOffset released;

  bool operator==(const Acks&) const = default;
};

struct Opened {
  StreamInfo stream;
  std::string writer_token;
  RowOffset resume;
  RowOffset limit;
  std::optional<Bookmark> bookmark;
  bool ephemeral = false;
};

// What a writer has not yet been told, in this order.
struct News {
  std::unique_ptr<Opened> opened;
  std::optional<Acks> acks;
  std::optional<Status> closed;
};

// The stream's lock guards all of it.
struct Link {
  enum class State : uint8_t { kOpening, kOpen, kClosing, kClosed };

  // Says that there is news, or that a stalled chunk is worth another try. It is called on any
  // thread with the stream's lock held, and never once the link is detached.
  std::function<void()> wake;

  State state = State::kOpening;
  Status error;
  bool woken = false;
  std::unique_ptr<Opened> opened;
  std::optional<Acks> told;  // From when the link opens.
  Acks last;                 // As they stood when it closed.

  // The link opens, and closes, once the rows before these are kept and framed.
  RowOffset awaits_kept;
  RowOffset awaits_framed;

  // How far the chunk in hand has been taken, if not all of it could be.
  std::optional<RowOffset> stalled_at;
  bool wants_retry = false;
  // Stored rows, for comparing a resend with.
  RowBlock recalled;
  bool recalling = false;
};

}  // namespace hartley
