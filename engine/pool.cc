#include "engine/pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"
#include "kernels/core/text.h"

namespace hartley {

Result<std::unique_ptr<Pool>> Pool::create(size_t bytes) {
  bytes = round_up(bytes, 64 * kBlockBytes);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return system_error("allocate a pool of", format_size(bytes));
  madvise(memory, bytes, MADV_HUGEPAGE);
  return std::unique_ptr<Pool>(new Pool({static_cast<uint8_t*>(memory), bytes}));
}

Pool::Pool(std::span<uint8_t> memory)
    : memory_(memory), blocks_(memory.size() / kBlockBytes), free_(blocks_ / 64, ~uint64_t{0}) {}

Pool::~Pool() { munmap(memory_.data(), memory_.size()); }

Pool::Account::~Account() {
  HARTLEY_CHECK(used_ == 0);
  const std::lock_guard lock(pool_.mutex_);
  update(0, 0);
}

void Pool::Account::update(size_t floor, size_t used) {
  pool_.claimed_ += std::max(floor, used) - std::max(floor_, used_);
  pool_.floors_ += floor - std::exchange(floor_, floor);
  pool_.used_ += used - std::exchange(used_, used);
}

Status Pool::Account::set_floor(size_t blocks) {
  const std::lock_guard lock(pool_.mutex_);
  const size_t left = pool_.blocks_ / 4 * 3 - (pool_.floors_ - floor_);
  if (blocks > left) {
    return error(Code::kLimit,
                 "its windows need {}, but the streams that are open leave {} of the pool; "
                 "shorten the window or raise memory.pool",
                 format_size(blocks * kBlockBytes), format_size(left * kBlockBytes));
  }
  update(blocks, used_);
  return {};
}

void Pool::Account::take(size_t count, std::deque<uint8_t*>& blocks) {
  const std::lock_guard lock(pool_.mutex_);
  const size_t own = std::max(floor_, used_) - used_;
  const size_t shared = pool_.blocks_ - std::min<size_t>(pool_.claimed_, pool_.blocks_);
  // A floor that was just set may be claimed before others have given its blocks back.
  count = std::min({count, own + shared, pool_.blocks_ - pool_.used_});
  for (size_t i = 0; i < count; ++i) {
    while (pool_.free_[pool_.first_free_word_] == 0) ++pool_.first_free_word_;
    uint64_t& word = pool_.free_[pool_.first_free_word_];
    const size_t index = pool_.first_free_word_ * 64 + std::countr_zero(word);
    word &= word - 1;
    blocks.push_back(pool_.memory_.data() + index * kBlockBytes);
  }
  update(floor_, used_ + count);
}

void Pool::Account::give(size_t count, std::deque<uint8_t*>& blocks) {
  if (count == 0) return;
  const std::lock_guard lock(pool_.mutex_);
  for (size_t i = 0; i < count; ++i, blocks.pop_front()) {
    const auto index = static_cast<size_t>(blocks.front() - pool_.memory_.data()) / kBlockBytes;
    pool_.free_[index / 64] |= uint64_t{1} << (index % 64);
    pool_.first_free_word_ = std::min(pool_.first_free_word_, index / 64);
  }
  update(floor_, used_ - count);
}

}  // namespace hartley
