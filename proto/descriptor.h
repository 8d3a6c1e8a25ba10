#pragma once

#include <unistd.h>

#include <utility>

namespace hartley {

// A file descriptor, which is closed with it. A failed call's -1 makes one that is not ok().
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (ok()) close(number_);
  }

  bool ok() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

}  // namespace hartley
