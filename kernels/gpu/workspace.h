// A CUDA stream, and the memory that one batch on it uses.
#pragma once

#include <cuda_runtime_api.h>

#include <cstring>
#include <map>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "kernels/core/span_list.h"

namespace hartley::gpu {

// Any CUDA call can fail and most failures spoil the context, so the whole batch is abandoned at
// once. The engine turns this into a Status; it goes no further.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws "cannot <action>: <cause>" on failure.
void check(cudaError_t result, const char* action);

// Hands out device or pinned memory by moving a pointer. What does not fit is allocated apart.
class Arena {
 public:
  enum class Kind : uint8_t { kDevice, kPinned };

  Arena(Kind kind, size_t bytes);
  void* take(size_t bytes);
  size_t left() const { return chunks_.back().size - used_; }
  struct Mark {
    size_t chunks = 1;
    size_t used = 0;
  };
  Mark mark() const { return {chunks_.size(), used_}; }
  // Takes back everything since the mark, and frees what was allocated apart.
  void rewind(Mark to);

 private:
  struct Chunk {
    std::unique_ptr<void, cudaError_t (*)(void*)> memory;
    size_t size;
  };
  void grow(size_t bytes);

  Kind kind_;
  std::vector<Chunk> chunks_;
  size_t used_ = 0;  // Of the last chunk.
};

struct Grid {
  dim3 blocks;
  uint32_t threads;
  uint32_t shared_bytes = 0;

  // A thread for each item.
  static Grid over(uint32_t items, uint32_t threads = 256) {
    return {(items + threads - 1) / threads, threads};
  }
};

class Fourier;

// Memory from it lasts until reset(). Copies and kernels are queued on its stream.
class Workspace {
 public:
  Workspace(size_t device_bytes, size_t pinned_bytes);

  // Device memory that is taken while this lives is handed out again afterwards, to work that is
  // queued behind the work that used it.
  class Loan {
   public:
    explicit Loan(Workspace& workspace) : arena_(workspace.device_), mark_(arena_.mark()) {}
    ~Loan() { arena_.rewind(mark_); }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;

   private:
    Arena& arena_;
    const Arena::Mark mark_;
  };

  cudaStream_t stream() const { return stream_.get(); }
  Fourier& fourier();

#ifdef __CUDACC__
  template <typename... Wanted, typename... Given>
  void launch(void (*kernel)(Wanted...), Grid grid, Given... given) {
    kernel<<<grid.blocks, grid.threads, grid.shared_bytes, stream()>>>(
        static_cast<Wanted>(given)...);
    check(cudaGetLastError(), "start a kernel");
  }
#endif
  // For CUB's calls, which say how much memory they need when they are given none.
  template <typename Call>
  void run_cub(Call call) {
    const Loan loan(*this);
    size_t bytes = 0;
    check(call(nullptr, bytes), "run CUB");
    check(call(device<uint8_t>(bytes + 1), bytes), "run CUB");
  }

  template <typename T>
  T* device(size_t count) {
    return static_cast<T*>(device_.take(count * sizeof(T)));
  }
  template <typename T>
  T* zeroed(size_t count) {
    T* memory = device<T>(count);
    clear(memory, count * sizeof(T));
    return memory;
  }
  // Host memory that kernels can read and write too.
  template <typename T>
  T* pinned(size_t count) {
    return static_cast<T*>(pinned_.take(count * sizeof(T)));
  }

  size_t device_bytes_left() const { return device_.left(); }
  uint32_t processors() const { return processors_; }
  // That a block can ask for.
  uint32_t most_shared_bytes() const { return most_shared_bytes_; }

  template <typename Values, typename T = typename Values::value_type>
  const T* upload(const Values& values) {
    T* staged = pinned<T>(values.size());
    std::copy(values.begin(), values.end(), staged);
    T* memory = device<T>(values.size());
    copy(memory, staged, values.size() * sizeof(T));
    return memory;
  }
  // Several vectors in one copy, which saves the latency of the others.
  template <typename... T>
  std::tuple<T*...> upload_all(const std::vector<T>&... lists) {
    const auto bytes_in = [](const auto& list) {
      return (std::span(list).size_bytes() + 15) / 16 * 16;
    };
    const size_t total = (bytes_in(lists) + ...);
    uint8_t* const staged = pinned<uint8_t>(total);
    uint8_t* const memory = device<uint8_t>(total);
    size_t at = 0;
    const auto stage = [&]<typename Item>(const std::vector<Item>& list) {
      std::copy(list.begin(), list.end(), reinterpret_cast<Item*>(staged + at));
      return reinterpret_cast<Item*>(memory + std::exchange(at, at + bytes_in(list)));
    };
    const std::tuple<T*...> places{stage(lists)...};
    copy(memory, staged, total);
    return places;
  }
  // The values are there after wait().
  template <typename T>
  const T* download(const T* values, size_t count) {
    T* memory = pinned<T>(count);
    copy(memory, values, count * sizeof(T));
    return memory;
  }
  // Waits for it.
  template <typename T>
  T fetch(const T* value) {
    const T* const fetched = download(value, 1);
    wait();
    return *fetched;
  }
  // A device copy of a table that never changes or moves. It is made once and outlasts reset().
  template <typename T>
  const T* constant(std::span<const T> table) {
    return static_cast<const T*>(constant_bytes(table.data(), table.size_bytes()));
  }

  void copy(void* to, const void* from, size_t bytes);
  void clear(void* memory, size_t bytes);
  // What is queued from now on waits for what is queued on `other`.
  void follow(cudaStream_t other);
  // Polling spends a core to save the time that a sleeping thread takes to wake. kPoll gives up
  // soon, and kSpin never.
  enum class Wait : uint8_t { kPoll, kSleep, kSpin };
  void wait(Wait how = Wait::kPoll);
  void reset();

 private:
  const void* constant_bytes(const void* table, size_t bytes);

  std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> stream_;
  std::unique_ptr<CUevent_st, cudaError_t (*)(cudaEvent_t)> done_;
  uint32_t processors_ = 0;
  uint32_t most_shared_bytes_ = 0;
  Arena device_;
  Arena pinned_;
  std::map<const void*, std::pair<Arena, const void*>> constants_;
  std::shared_ptr<Fourier> fourier_;
};

// Brings lists of host spans to the device, each as one run. Long spans go by DMA. Short ones
// would waste the bus, so those inside `mapped` are read by one kernel.
class Gather {
 public:
  Gather(Workspace& workspace, ByteView mapped) : workspace_(workspace), mapped_(mapped) {}

  // Where the bytes will be once launch() has been called, aligned to `width`.
  const uint8_t* add(const SpanList& list, uint32_t width);
  void launch();

  struct Piece {
    const uint8_t* from;
    uint8_t* to;
    size_t bytes;
  };

 private:
  Workspace& workspace_;
  ByteView mapped_;
  std::vector<Piece> short_;
};

}  // namespace hartley::gpu
