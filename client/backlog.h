#pragma once

#include <deque>
#include <memory>

#include "hartley/types.h"
#include "hartley/v1/ingest.pb.h"

namespace hartley {

// The most rows in a chunk, in bytes.
constexpr size_t kChunkBytes = size_t{1} << 20;

// The rows that a writer has been given and that are not yet durable. Not thread-safe.
class Backlog {
 public:
  // Its bytes stay as they are while `owner` lives.
  struct Chunk {
    v1::Chunk fields;
    RowOffset end;
    ByteView samples;
    ByteView times;
    std::shared_ptr<const void> owner;

    // About what it adds to a message.
    size_t bytes() const;
  };

  size_t bytes() const { return bytes_; }
  // The rows follow those before them.
  void add(RowBlock rows, std::string bookmark);
  // From row `first`, and at most to `limit`.
  Chunk cut(RowOffset first, RowOffset limit);
  void drop_before(RowOffset end);

 private:
  struct Piece {
    RowBlock rows;
    std::string bookmark;
    bool is_sealed = false;  // A chunk points into it.

    size_t bytes() const;
  };

  std::deque<std::shared_ptr<Piece>> pieces_;
  size_t bytes_ = 0;
};

}  // namespace hartley
