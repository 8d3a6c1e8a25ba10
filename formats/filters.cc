#include "formats/filters.h"

#include <iconv.h>

#include <algorithm>
#define ZLIB_CONST
#include <zlib.h>

#include "kernels/core/bytes.h"
#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr size_t kStepBytes = size_t{64} << 10;

class Inflater {
 public:
  explicit Inflater(Input& packed) : packed_(packed) {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  Result<size_t> pull(uint8_t* out, size_t most) {
    stream_.next_out = out;
    stream_.avail_out = std::min(most, 16 * kStepBytes);
    while (stream_.next_out == out) {
      HARTLEY_ASSIGN(const ByteView ahead, packed_.peek(1));
      // Members may follow each other, and tape blocks end in zeros.
      if (is_between_ && (ahead.empty() || ahead[0] == 0)) break;
      stream_.next_in = ahead.data();
      stream_.avail_in = std::min(ahead.size(), kStepBytes);
      const int outcome = inflate(&stream_, Z_NO_FLUSH);
      packed_.skip(stream_.next_in - ahead.data());
      is_between_ = outcome == Z_STREAM_END;
      if (is_between_) {
        inflateReset(&stream_);
      } else if (outcome != Z_OK) {
        return error(Code::kDamaged, "{} cannot be unpacked past byte {}: {}", packed_.name(),
                     packed_.position(),
                     stream_.msg != nullptr ? stream_.msg : "the gzip data is cut short");
      }
    }
    return static_cast<size_t>(stream_.next_out - out);
  }

 private:
  Input& packed_;
  z_stream stream_{};
  bool is_between_ = false;
};

using Converter = std::shared_ptr<void>;

Converter open_converter(const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  return reinterpret_cast<intptr_t>(opened) == -1 ? nullptr : Converter(opened, iconv_close);
}

// Appends what it can of `from`, which is left with the rest. Returns false at an invalid sequence.
bool convert(const Converter& converter, std::string_view& from, std::string& to) {
  const size_t held = to.size();
  size_t room = 4 * from.size();
  to.resize(held + room);
  char* in = const_cast<char*>(from.data());
  char* out = &to[held];
  size_t left = from.size();
  const bool is_valid =
      iconv(converter.get(), &in, &left, &out, &room) != SIZE_MAX || errno != EILSEQ;
  to.resize(to.size() - room);
  from.remove_prefix(from.size() - left);
  return is_valid;
}

struct Decoder {
  Input* encoded;
  std::string encoding;
  Converter converter;
  std::string made;  // And not yet taken.

  Result<size_t> operator()(uint8_t* out, size_t most) {
    for (size_t least = 1; made.empty();) {
      HARTLEY_ASSIGN(const ByteView ahead, encoded->peek(least));
      if (ahead.empty()) break;
      const std::string_view step = text_of(ahead).substr(0, kStepBytes);
      std::string_view rest = step;
      const bool is_valid = convert(converter, rest, made) && ahead.size() >= least;
      encoded->skip(step.size() - rest.size());
      if (!is_valid && made.empty()) {
        return error(Code::kInvalid, "{} is not {} at byte {}; name its encoding with --encoding",
                     encoded->name(), printable(encoding), encoded->position());
      }
      least = rest.size() + 1;
    }
    const size_t count = made.copy(reinterpret_cast<char*>(out), most);
    made.erase(0, count);
    return count;
  }
};

}  // namespace

std::unique_ptr<Input> gunzip(Input& packed) {
  const auto inflater = std::make_shared<Inflater>(packed);
  return std::make_unique<Input>(
      packed, [inflater](uint8_t* out, size_t most) { return inflater->pull(out, most); });
}

std::optional<std::string> marked_encoding(ByteView start) {
  using namespace std::string_view_literals;
  const std::string_view text = text_of(start);
  if (text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return "UTF-16";
  return std::nullopt;
}

Result<std::unique_ptr<Input>> to_utf8(Input& encoded, const std::string& encoding) {
  Converter converter = open_converter(encoding);
  if (!converter) {
    return error(Code::kUsage, "unknown encoding {}; give one such as UTF-16LE, CP1252 or GBK",
                 quoted_text(encoding));
  }
  return std::make_unique<Input>(encoded, Decoder{&encoded, encoding, std::move(converter)});
}

std::string name_as_utf8(std::string_view name) {
  if (is_utf8(name)) return std::string(name);
  std::string made;
  if (const Converter converter = open_converter("CP1252")) convert(converter, name, made);
  return made + printable(name);
}

}  // namespace hartley
