#include "formats/io.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "kernels/core/error.h"
#include "kernels/core/text.h"

namespace hartley {
namespace {

constexpr size_t kBufferBytes = size_t{64} << 10;

}  // namespace

Result<std::unique_ptr<Input>> Input::open(const std::string& path) {
  const bool standard = path == "-";
  const int descriptor = standard ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return system_error("open", printable(path));
  std::unique_ptr<Input> input(
      new Input(descriptor, standard ? "standard input" : printable(path)));
  struct stat facts{};
  if (fstat(descriptor, &facts) != 0) return system_error("examine", input->name_);
  if (S_ISDIR(facts.st_mode))
    return error(Code::kUsage, "{} is a folder; name a file", input->name_);
  if (!standard) input->path_ = path;
  if (S_ISREG(facts.st_mode)) {
    input->origin_ = std::min(lseek(descriptor, 0, SEEK_CUR), facts.st_size);
    input->size_ = facts.st_size - input->origin_;
  }
  if (S_ISFIFO(facts.st_mode)) fcntl(descriptor, F_SETPIPE_SZ, 1 << 20);
  return input;
}

Input::Input(std::string name, ByteView bytes)
    : Input(std::move(name), [bytes](uint8_t* out, size_t most) mutable -> Result<size_t> {
        const size_t count = std::min(most, bytes.size());
        std::copy_n(bytes.data(), count, out);
        bytes = bytes.subspan(count);
        return count;
      }) {}

Input::~Input() {
  if (!pull_) close(descriptor_);
}

Result<size_t> Input::read_some(uint8_t* out, size_t most) {
  if (pull_) return pull_(out, most);
  while (true) {
    const ssize_t count = ::read(descriptor_, out, most);
    if (count >= 0) return static_cast<size_t>(count);
    if (errno != EINTR) return system_error("read", name_);
  }
}

Result<ByteView> Input::peek(size_t least) {
  if (end_ - begin_ < least && begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  while (end_ - begin_ < least) {
    // Grown as bytes arrive, since `least` may come from a damaged header.
    if (end_ == buffer_.size()) buffer_.resize(std::max(kBufferBytes, 2 * end_));
    HARTLEY_ASSIGN(const size_t count, read_some(&buffer_[end_], buffer_.size() - end_));
    if (count == 0) break;
    end_ += count;
  }
  return ByteView(buffer_).subspan(begin_, end_ - begin_);
}

void Input::skip(size_t bytes) {
  HARTLEY_CHECK(bytes <= end_ - begin_);
  begin_ += bytes;
  position_ += bytes;
}

Result<size_t> Input::read(uint8_t* out, size_t least, size_t most) {
  size_t done = std::min(most, end_ - begin_);
  std::copy_n(buffer_.data() + begin_, done, out);
  skip(done);
  while (done < most && (done < least || flowing())) {
    HARTLEY_ASSIGN(const size_t count, read_some(out + done, most - done));
    if (count == 0) break;
    done += count;
    position_ += count;
  }
  return done;
}

bool Input::flowing(std::chrono::milliseconds patience) const {
  if (under_ != nullptr) return under_->end_ > under_->begin_ || under_->flowing(patience);
  pollfd watched{descriptor_, POLLIN, 0};
  return size_ || pull_ || poll(&watched, 1, static_cast<int>(patience.count())) > 0;
}

Result<size_t> Input::read_at(uint64_t offset, std::span<uint8_t> out) const {
  HARTLEY_CHECK(size_.has_value());
  size_t done = 0;
  while (done < out.size() && offset < size_) {
    const ssize_t count = pread(descriptor_, &out[done], out.size() - done,
                                static_cast<off_t>(origin_ + offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return system_error("read", name_);
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

Status Input::copy_to(Output& output) {
  while (true) {
    HARTLEY_ASSIGN(const ByteView ahead, peek(1));
    if (ahead.empty()) return {};
    HARTLEY_TRY(output.write(ahead));
    skip(ahead.size());
  }
}

Result<std::unique_ptr<Input>> Input::spool() {
  HARTLEY_ASSIGN(const std::unique_ptr<Output> file, Output::temporary());
  HARTLEY_TRY(copy_to(*file));
  return file->read_back(name_);
}

Result<std::unique_ptr<Output>> Output::temporary() {
  const char* const chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  const std::string name = "a temporary file in " + printable(folder);
  std::string path = folder + "/hartley-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return system_error("create", name);
  unlink(path.c_str());
  return std::unique_ptr<Output>(new Output(descriptor, name));
}

Result<std::unique_ptr<Input>> Output::read_back(std::string name) const {
  std::unique_ptr<Input> input(new Input(dup(descriptor_), std::move(name)));
  if (lseek(input->descriptor_, 0, SEEK_SET) != 0) return system_error("read", name_);
  input->size_ = written_;
  return input;
}

Result<std::unique_ptr<Output>> Output::create(const std::string& path, bool replace) {
  if (path == "-")
    return std::unique_ptr<Output>(new Output(dup(STDOUT_FILENO), "standard output"));
  const std::string name = printable(path);
  struct stat facts{};
  const bool exists = stat(path.c_str(), &facts) == 0;
  if (exists && !S_ISREG(facts.st_mode)) {
    const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0) return system_error("write", name);
    return std::unique_ptr<Output>(new Output(descriptor, name));
  }
  if (exists && !replace) return error(Code::kExists, "{} exists; add --force to replace it", name);

  std::error_code unresolved;
  std::filesystem::path target = std::filesystem::canonical(path, unresolved);
  if (unresolved) target = path;
  const std::string draft = target.parent_path() / fmt::format(".hartley-{}.part", getpid());
  const int descriptor = ::open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                                exists ? facts.st_mode & 0777 : 0666);
  if (descriptor < 0) return system_error("create", name);
  std::unique_ptr<Output> output(new Output(descriptor, name));
  output->target_ = target;
  output->draft_ = draft;
  return output;
}

Output::~Output() {
  if (!push_) close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

Status Output::write(ByteView bytes) {
  if (push_) {
    written_ += bytes.size();
    return push_(bytes);
  }
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_error("write", name_);
    bytes = bytes.subspan(count);
    written_ += count;
  }
  return {};
}

Status Output::rewrite_start(ByteView bytes) {
  if (pwrite(descriptor_, bytes.data(), bytes.size(), 0) == std::ssize(bytes)) return {};
  return system_error("write", name_);
}

Status Output::commit() {
  if (draft_.empty()) return {};
  // Some file systems report a failed write only when a descriptor is closed.
  if (close(dup(descriptor_)) != 0 || rename(draft_.c_str(), target_.c_str()) != 0) {
    return system_error("write", name_);
  }
  draft_.clear();
  return {};
}

}  // namespace hartley
