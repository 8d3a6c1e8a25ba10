// CRC-32C on the GPU. A remainder is linear in the bytes, so each thread takes words that lie a
// stride apart, and their remainders are moved to the end and added up.
#pragma once

#include "kernels/gpu/collective.cuh"

namespace hartley::gpu {

constexpr uint32_t kChecksumThreads = 256;

namespace crc {

// Polynomials have their constant term in the highest bit.
__host__ __device__ constexpr uint32_t product(uint32_t a, uint32_t b) {
  constexpr uint32_t kCastagnoli = 0x82F63B78;
  uint32_t total = 0;
  for (int bit = 31; bit >= 0; --bit) {
    total ^= b & (0 - (a >> bit & 1));
    b = b >> 1 ^ (kCastagnoli & (0 - (b & 1)));
  }
  return total;
}

// What moves a remainder past this many bytes.
constexpr uint32_t factor_for(uint32_t bytes) {
  uint32_t factor = 1U << 31;
  for (uint32_t square = 1U << 23; bytes > 0; bytes /= 2, square = product(square, square)) {
    if (bytes % 2 == 1) factor = product(factor, square);
  }
  return factor;
}

// The product with one factor, a byte at a time.
struct Table {
  uint32_t of_byte[4][256];

  static constexpr Table past(uint32_t bytes) {
    Table table{};
    const uint32_t factor = factor_for(bytes);
    for (uint32_t i = 0; i < 4 * 256; ++i)
      table.of_byte[i / 256][i % 256] = product(i % 256 << i / 256 * 8, factor);
    return table;
  }
  __device__ uint32_t operator()(uint32_t word) const {
    return of_byte[0][word & 0xFF] ^ of_byte[1][word >> 8 & 0xFF] ^ of_byte[2][word >> 16 & 0xFF] ^
           of_byte[3][word >> 24];
  }
};

struct ThreadFactors {
  uint32_t to_end[kChecksumThreads];

  static constexpr ThreadFactors make() {
    ThreadFactors factors{};
    const uint32_t step = factor_for(sizeof(uint4));
    for (uint32_t t = kChecksumThreads, factor = 1U << 31; t-- > 0; factor = product(factor, step))
      factors.to_end[t] = factor;
    return factors;
  }
};

static __device__ constexpr Table kPastWord = Table::past(sizeof(uint32_t));
static __device__ constexpr Table kPastStride = Table::past(kChecksumThreads * sizeof(uint4));
static __device__ constexpr ThreadFactors kThreadFactors = ThreadFactors::make();

__device__ inline uint32_t after(uint32_t remainder, const uint8_t* bytes, uint32_t count) {
  for (uint32_t i = 0; i < count; ++i)
    remainder = remainder >> 8 ^ kPastWord.of_byte[3][(remainder ^ bytes[i]) & 0xFF];
  return remainder;
}

}  // namespace crc

// By one thread, for a few bytes.
__device__ inline uint32_t thread_checksum(const uint8_t* bytes, uint32_t count) {
  return ~crc::after(~0U, bytes, count);
}

// By a block of kChecksumThreads, once in a kernel. Its first thread gets the result.
__device__ inline uint32_t block_checksum(const uint8_t* bytes, uint32_t count) {
  constexpr uint32_t kAhead = 4;
  if (count < 2 * sizeof(uint4)) return threadIdx.x == 0 ? thread_checksum(bytes, count) : 0;
  __shared__ crc::Table past_stride;
  for (uint32_t k = 0; k < 4; ++k)
    past_stride.of_byte[k][threadIdx.x] = crc::kPastStride.of_byte[k][threadIdx.x];
  __syncthreads();
  const uint32_t head = (0 - reinterpret_cast<uintptr_t>(bytes)) % sizeof(uint4);
  const uint32_t vectors = (count - head) / sizeof(uint4);
  const auto* const in = reinterpret_cast<const uint4*>(bytes + head);
  // The strides end with the vectors, so the first may be short.
  uint32_t at = (vectors + threadIdx.x) % kChecksumThreads;
  uint4 own = at < vectors ? in[at] : uint4();
  if (at == 0) own.x ^= crc::after(~0U, bytes, head);
  for (at += kChecksumThreads; at < vectors; at += kAhead * kChecksumThreads) {
    uint4 ahead[kAhead];
#pragma unroll
    for (uint32_t k = 0; k < kAhead; ++k)
      ahead[k] = in[min(at + k * kChecksumThreads, vectors - 1)];
#pragma unroll
    for (uint32_t k = 0; k < kAhead; ++k) {
      if (at + k * kChecksumThreads >= vectors) break;
      own = {past_stride(own.x) ^ ahead[k].x, past_stride(own.y) ^ ahead[k].y,
             past_stride(own.z) ^ ahead[k].z, past_stride(own.w) ^ ahead[k].w};
    }
  }
  uint32_t remainder = 0;
  for (const uint32_t word : {own.x, own.y, own.z, own.w})
    remainder = crc::kPastWord(remainder ^ word);
  remainder = block_reduce(crc::product(remainder, crc::kThreadFactors.to_end[threadIdx.x]),
                           [](uint32_t a, uint32_t b) { return a ^ b; });
  const uint32_t done = head + vectors * sizeof(uint4);
  return threadIdx.x == 0 ? ~crc::after(remainder, bytes + done, count - done) : 0;
}

}  // namespace hartley::gpu
