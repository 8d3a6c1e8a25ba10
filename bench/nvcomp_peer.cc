#include "nvcomp_peer.h"

#include <dlfcn.h>
#include <nvcomp/ans.h>
#include <nvcomp/bitcomp.h>
#include <nvcomp/zstd.h>

#include <algorithm>
#include <memory>
#include <numeric>

#include "kernels/core/error.h"
#include "kernels/core/sample.h"
#include "kernels/core/span_list.h"

static_assert(NVCOMP_VER_MAJOR == 5, "the batched calls differ between major versions");

namespace hartley::bench {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
// That of cudaMalloc, which is more than any of the codecs asks.
constexpr size_t kAlignment = 256;
constexpr int kTimedRuns = 3;

void check(cudaError_t result, std::string_view action) {
  if (result != cudaSuccess)
    require(false, fmt::format("cannot {} for nvCOMP: {}", action, cudaGetErrorString(result)));
}

void check(nvcompStatus_t result, std::string_view action) {
  if (result != nvcompSuccess)
    require(false, fmt::format("nvCOMP cannot {}: status {}", action, static_cast<int>(result)));
}

template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, std::max<size_t>(bytes(), 1)), "allocate");
    memory_.reset(memory);
    check(cudaMemset(memory, 0, bytes()), "clear memory");
  }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    check(cudaMemcpy(get(), values.data(), bytes(), cudaMemcpyHostToDevice), "upload");
  }

  T* get() const { return static_cast<T*>(memory_.get()); }
  std::vector<T> download() const {
    std::vector<T> values(count_);
    check(cudaMemcpy(values.data(), get(), bytes(), cudaMemcpyDeviceToHost), "download");
    return values;
  }

 private:
  size_t bytes() const { return count_ * sizeof(T); }

  size_t count_;
  std::unique_ptr<void, cudaError_t (*)(void*)> memory_{nullptr, cudaFree};
};

// Evenly spaced chunks on the device, and the list of their addresses that the calls take.
struct Chunks {
  Chunks(DeviceArray<uint8_t> memory, size_t count, size_t stride)
      : bytes(std::move(memory)), starts(addresses(bytes.get(), count, stride)) {}

  static std::vector<void*> addresses(uint8_t* first, size_t count, size_t stride) {
    std::vector<void*> all(count);
    for (size_t i = 0; i < count; ++i) all[i] = first + i * stride;
    return all;
  }

  DeviceArray<uint8_t> bytes;
  DeviceArray<void*> starts;
};

Bytes planar_copies(const Signal& signal, size_t total_bytes) {
  const uint32_t channels = signal.description.channel_count();
  Signal planar = signal;
  for (uint32_t c = 0; c < channels; ++c) {
    SpanList(signal.samples)
        .gather_channel(width_of(signal.description.type), channels, c,
                        &planar.samples[c * (signal.samples.size() / channels)]);
  }
  Bytes copies = planar.repeated(ceil_div(total_bytes, size_t{signal.description.row_bytes()}));
  copies.resize(total_bytes);
  return copies;
}

double median_seconds(const std::function<void(cudaStream_t)>& launch) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream), "create a stream");
  const std::unique_ptr<CUstream_st, cudaError_t (*)(cudaStream_t)> owner(stream,
                                                                          cudaStreamDestroy);
  const auto run = [&] {
    launch(stream);
    check(cudaStreamSynchronize(stream), "finish a run");
  };
  run();
  std::vector<double> times(kTimedRuns);
  for (double& time : times) time = seconds_of(run);
  return median(times);
}

// `calls` is one codec's functions and options, as HARTLEY_NVCOMP_CALLS gives them.
template <typename Calls>
Figure measure(const Calls& calls, const Signal& signal, size_t count) {
  const size_t total_bytes = count * kChunkBytes;
  size_t most_stored = 0;
  size_t encode_temp = 0;
  size_t decode_temp = 0;
  check(calls.most_stored(kChunkBytes, calls.encode_options, &most_stored), "size its output");
  check(calls.encode_temp(count, kChunkBytes, calls.encode_options, &encode_temp, total_bytes),
        "size its encoder's scratch");
  check(calls.decode_temp(count, kChunkBytes, calls.decode_options, &decode_temp, total_bytes),
        "size its decoder's scratch");
  most_stored = round_up(most_stored, kAlignment);

  const Bytes rows = planar_copies(signal, total_bytes);
  const std::vector<size_t> full(count, kChunkBytes);
  const Chunks plain(DeviceArray<uint8_t>{rows}, count, kChunkBytes);
  const Chunks stored(DeviceArray<uint8_t>(count * most_stored), count, most_stored);
  const Chunks back(DeviceArray<uint8_t>(total_bytes), count, kChunkBytes);
  const DeviceArray<size_t> plain_sizes(full);
  const DeviceArray<size_t> stored_sizes(count);
  const DeviceArray<size_t> back_sizes(count);
  const DeviceArray<nvcompStatus_t> statuses(count);
  const DeviceArray<uint8_t> temp(std::max(encode_temp, decode_temp));

  check(cudaDeviceSynchronize(), "fill the buffers");

  const auto check_statuses = [&](std::string_view action) {
    for (const nvcompStatus_t status : statuses.download()) check(status, action);
  };
  const double encoding = median_seconds([&](cudaStream_t stream) {
    check(calls.encode(plain.starts.get(), plain_sizes.get(), kChunkBytes, count, temp.get(),
                       encode_temp, stored.starts.get(), stored_sizes.get(), calls.encode_options,
                       statuses.get(), stream),
          "start to encode");
  });
  check_statuses("encode a chunk");
  const double decoding = median_seconds([&](cudaStream_t stream) {
    check(calls.decode(stored.starts.get(), stored_sizes.get(), plain_sizes.get(), back_sizes.get(),
                       count, temp.get(), decode_temp, back.starts.get(), calls.decode_options,
                       statuses.get(), stream),
          "start to decode");
  });
  check_statuses("decode a chunk");
  require(back_sizes.download() == full && back.bytes.download() == rows,
          "nvCOMP changed " + signal.name);

  const std::vector<size_t> sizes = stored_sizes.download();
  const auto raw = static_cast<double>(total_bytes);
  return {static_cast<double>(signal.samples.size()),
          raw / std::accumulate(sizes.begin(), sizes.end(), 0.0), raw / encoding, raw / decoding};
}

template <typename MostStored, typename EncodeTemp, typename DecodeTemp, typename Encode,
          typename Decode, typename EncodeOptions, typename DecodeOptions>
struct CodecCalls {
  MostStored most_stored;
  EncodeTemp encode_temp;
  DecodeTemp decode_temp;
  Encode encode;
  Decode decode;
  EncodeOptions encode_options;
  DecodeOptions decode_options;
};
template <typename... Parts>
CodecCalls(Parts...) -> CodecCalls<Parts...>;

void* find_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  require(symbol != nullptr, fmt::format("the nvCOMP library lacks {}", name));
  return symbol;
}

// Each function has the type that its header declares, so the compiler checks the calls.
#define HARTLEY_NVCOMP_CALL(library, name) \
  reinterpret_cast<decltype(&(name))>(find_symbol(library, #name))
#define HARTLEY_NVCOMP_CALLS(library, codec)                                                     \
  (CodecCalls{HARTLEY_NVCOMP_CALL(library, nvcompBatched##codec##CompressGetMaxOutputChunkSize), \
              HARTLEY_NVCOMP_CALL(library, nvcompBatched##codec##CompressGetTempSizeAsync),      \
              HARTLEY_NVCOMP_CALL(library, nvcompBatched##codec##DecompressGetTempSizeAsync),    \
              HARTLEY_NVCOMP_CALL(library, nvcompBatched##codec##CompressAsync),                 \
              HARTLEY_NVCOMP_CALL(library, nvcompBatched##codec##DecompressAsync),               \
              nvcompBatched##codec##CompressDefaultOpts,                                         \
              nvcompBatched##codec##DecompressDefaultOpts})

// Bitcomp takes floats as their bits.
nvcompType_t bitcomp_type(SampleType type) {
  const bool has_sign = is_signed(type) && !is_float(type);
  switch (width_of(type)) {
    case 1:
      return has_sign ? NVCOMP_TYPE_CHAR : NVCOMP_TYPE_UCHAR;
    case 2:
      return has_sign ? NVCOMP_TYPE_SHORT : NVCOMP_TYPE_USHORT;
    case 4:
      return has_sign ? NVCOMP_TYPE_INT : NVCOMP_TYPE_UINT;
    default:
      return has_sign ? NVCOMP_TYPE_LONGLONG : NVCOMP_TYPE_ULONGLONG;
  }
}

// It stays loaded. The loader's own search comes first, so LD_LIBRARY_PATH finds a copy.
Result<void*> load_library() {
  for (const char* path : {"libnvcomp.so.5", HARTLEY_NVCOMP_LIBRARY}) {
    if (void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  return error(Code::kNotFound,
               "libnvcomp.so.5 cannot be loaded; put its folder in LD_LIBRARY_PATH ({})",
               dlerror());
}

}  // namespace

Result<Figure> run_nvcomp(const Signal& signal, size_t total_bytes, NvcompCodec codec) {
  HARTLEY_ASSIGN(void* const library, load_library());
  const auto ans = HARTLEY_NVCOMP_CALLS(library, ANS);
  const auto zstd = HARTLEY_NVCOMP_CALLS(library, Zstd);
  auto bitcomp = HARTLEY_NVCOMP_CALLS(library, Bitcomp);
  bitcomp.encode_options.data_type = bitcomp_type(signal.description.type);
  int devices = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&devices); result != cudaSuccess)
    return error(Code::kUnsupported, "there is no GPU: {}", cudaGetErrorString(result));

  const size_t count = ceil_div(total_bytes, kChunkBytes);
  if (codec == NvcompCodec::kAns) return measure(ans, signal, count);
  if (codec == NvcompCodec::kBitcomp) return measure(bitcomp, signal, count);
  return measure(zstd, signal, count);
}

}  // namespace hartley::bench
