// Bad input and I/O failures are values that carry their cause. A broken invariant aborts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace hartley {

enum class Code : uint8_t {
  kOk,
  kUsage,        // An argument, option or SPEC is wrong.
  kInvalid,      // The data is malformed.
  kNotFound,     // No such stream or file.
  kExists,       // The stream or file is already there.
  kMismatch,     // The input has another type, shape or clock than the stream.
  kGap,          // Rows before this chunk never arrived.
  kConflict,     // Resent rows differ from those that are kept.
  kSuperseded,   // Another writer has taken the stream.
  kLimit,        // A stated limit was passed.
  kDamaged,      // Stored bytes fail their checksum or structure.
  kUnsupported,  // A version or stage that this build does not know.
  kIo,           // The disk or a device failed.
  kUnavailable,  // The daemon cannot be reached or is stopping; worth retrying.
  kCancelled,
  kUnauthenticated,  // The token is missing or unknown.
  kDenied,           // The token lacks the right.
};

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Code code, std::string message) : code_(code), message_(std::move(message)) {}

  bool ok() const { return code_ == Code::kOk; }
  Code code() const { return code_; }
  const std::string& message() const { return message_; }

  // The same error, with the place where it happened in front.
  Status at(const std::string& place) const {
    return ok() ? *this : Status(code_, place + ": " + message_);
  }

 private:
  Code code_ = Code::kOk;
  std::string message_;
};

// A value, or the error that took its place.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status error) : status_(std::move(error)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return value_.value(); }
  const T& operator*() const& { return value_.value(); }
  T&& operator*() && { return std::move(value_).value(); }
  T* operator->() { return &value_.value(); }
  const T* operator->() const { return &value_.value(); }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace hartley
