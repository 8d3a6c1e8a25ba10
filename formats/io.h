// Files, pipes and other runs of bytes, read and written from front to back.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>

#include "hartley/types.h"

namespace hartley {

class Output;

class Input {
 public:
  // Waits for bytes, puts up to `most` of them at `out`, and returns how many. None mean the end.
  using Pull = std::function<Result<size_t>(uint8_t* out, size_t most)>;

  // "-" is the standard input.
  static Result<std::unique_ptr<Input>> open(const std::string& path);
  Input(std::string name, Pull pull) : name_(std::move(name)), pull_(std::move(pull)) {}
  // The bytes must outlast it.
  Input(std::string name, ByteView bytes);
  // One whose bytes are made of those of `under`.
  Input(const Input& under, Pull pull)
      : name_(under.name_), pull_(std::move(pull)), under_(&under) {}
  ~Input();
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  const std::string& name() const { return name_; }
  // Empty unless it was opened by one.
  const std::string& path() const { return path_; }
  // Unknown for a pipe.
  std::optional<uint64_t> size() const { return size_; }
  uint64_t position() const { return position_; }

  // What lies ahead: at least `least` bytes, unless the input ends first. Valid until the next
  // peek.
  Result<ByteView> peek(size_t least);
  // Moves past bytes that have been peeked.
  void skip(size_t bytes);
  // Reads `most` bytes, or as few as `least` if the input pauses, or fewer if it ends.
  Result<size_t> read(uint8_t* out, size_t least, size_t most);
  // Whether more bytes, or the end, arrive within this time.
  bool flowing(std::chrono::milliseconds patience = std::chrono::milliseconds(2)) const;

  // For an input with a size. Fills `out`, unless the input ends first, and moves nothing.
  Result<size_t> read_at(uint64_t offset, std::span<uint8_t> out) const;
  // These move what lies ahead: to the output, or to a temporary file, which has a size.
  Status copy_to(Output& output);
  Result<std::unique_ptr<Input>> spool();

 private:
  friend class Output;
  Input(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  Result<size_t> read_some(uint8_t* out, size_t most);

  const int descriptor_ = -1;
  const std::string name_;
  const Pull pull_;  // In place of a descriptor.
  const Input* under_ = nullptr;
  std::string path_;
  std::optional<uint64_t> size_;
  uint64_t origin_ = 0;  // Where in the file the input starts.
  uint64_t position_ = 0;
  Bytes buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

// A file appears under its name only when it is committed, so a failure leaves nothing behind.
class Output {
 public:
  using Push = std::function<Status(ByteView)>;

  // "-" is the standard output. An existing file is refused unless `replace`.
  static Result<std::unique_ptr<Output>> create(const std::string& path, bool replace);
  // A file with no name, in TMPDIR.
  static Result<std::unique_ptr<Output>> temporary();
  Output(std::string name, Push push) : name_(std::move(name)), push_(std::move(push)) {}
  ~Output();
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  uint64_t written() const { return written_; }
  // Where the bytes are until then, for a signal handler to remove. Empty for a pipe or device.
  const std::string& draft() const { return draft_; }

  Status write(ByteView bytes);
  // Replaces the first bytes of a draft.
  Status rewrite_start(ByteView bytes);
  Status commit();
  // What was written to a temporary file.
  Result<std::unique_ptr<Input>> read_back(std::string name) const;

 private:
  Output(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

  const int descriptor_ = -1;
  const std::string name_;
  const Push push_;  // In place of a descriptor.
  std::string target_;
  std::string draft_;
  uint64_t written_ = 0;
};

}  // namespace hartley
