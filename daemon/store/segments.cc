#include "daemon/store/segments.h"

#include "daemon/log.h"
#include "formats/hty.h"

namespace hartley {
namespace {

constexpr std::string_view kExtension = ".hty";

Result<FrameView> intact_frame_at(ByteView bytes) {
  HARTLEY_ASSIGN(const size_t length, frame_length(bytes));
  HARTLEY_ASSIGN(FrameView view, parse_frame(bytes.first(std::min(length, bytes.size()))));
  HARTLEY_TRY(view.verify_checksums());
  return view;
}

bool holds_intact_frame(ByteView bytes) {
  const std::string_view marker = text_of(kFrameMarker);
  for (size_t at = 0; (at = text_of(bytes).find(marker, at)) != std::string_view::npos; ++at) {
    if (intact_frame_at(bytes.subspan(at)).ok()) return true;
  }
  return false;
}

}  // namespace

std::string Segments::folder_of(StreamId id) const { return folder_ + "/" + to_string(id); }

std::string Segments::path_of(StreamId id, RowOffset segment) const {
  return fmt::format("{}/{:019}{}", folder_of(id), segment.value, kExtension);
}

void Segments::describe(StreamId id, const Description& description) {
  const auto [stream, is_first] = streams_.try_emplace(id);
  stream->second.description = description;
  if (!is_first) return;
  fail(id, files_.make_folder(folder_of(id)));
  new_folders_.push_back(id);
}

Result<std::vector<IndexedFrame>> Segments::recover(StreamId id,
                                                    const std::optional<IndexedFrame>& last) {
  Stream& stream = streams_.at(id);
  if (last) stream.extent = last->extent;
  std::vector<IndexedFrame> found;
  HARTLEY_ASSIGN(const auto names, files_.list(folder_of(id)));
  for (const std::string_view name : names) {
    const auto first = name.ends_with(kExtension)
                           ? parse_count(name.substr(0, name.size() - kExtension.size()))
                           : std::nullopt;
    if (!first || (last && RowOffset(*first) < last->entry.segment)) continue;
    stream.segment = RowOffset(*first);
    stream.size = last && stream.segment == last->entry.segment
                      ? last->entry.position + last->entry.bytes
                      : 0;
    HARTLEY_TRY(
        recover_segment(id, stream, found).at("recovering stream " + stream.description.name));
  }
  return found;
}

Status Segments::recover_segment(StreamId id, Stream& stream, std::vector<IndexedFrame>& found) {
  const std::string path = path_of(id, stream.segment);
  HARTLEY_ASSIGN(const auto file, files_.open(path, FileSystem::Mode::kWrite));
  HARTLEY_ASSIGN(const uint64_t size, file->size());
  if (size < stream.size) {
    log::error("stream {}: {} has lost its last {} bytes; reads report the rows that were there",
               stream.description.name, path, stream.size - size);
    stream.size = 0;
    return {};
  }
  if (size == stream.size) return {};

  HARTLEY_ASSIGN(const Bytes unindexed, file->read_from(stream.size));
  ByteView rest = unindexed;
  const auto keep = [&](size_t bytes) {
    stream.size += bytes;
    rest = rest.subspan(bytes);
  };
  if (stream.size == 0) {
    const Result<HtyHeader> header = parse_hty_header(rest);
    if (header.status().code() == Code::kUnsupported) return header.status().at(path);
    if (header.ok()) keep(*hty_header_length(rest));
  }
  while (stream.size > 0 && !rest.empty()) {
    const Result<FrameView> frame = intact_frame_at(rest);
    if (frame.status().code() == Code::kUnsupported) return frame.status().at(path);
    if (!frame.ok() || frame->header.first < stream.extent.end) break;
    const FrameHeader& header = frame->header;
    const size_t length = *frame_length(rest);
    stream.extent.add(header, length);
    found.push_back(
        {{header.first, header.end(), header.times, stream.segment, stream.size, length},
         stream.extent});
    keep(length);
  }
  if (holds_intact_frame(rest)) {
    // Pages reach the disk in any order, so this can be a torn end too. It cannot be told from
    // damage.
    const std::string aside = fmt::format("{}.{}.cut", path, stream.size);
    HARTLEY_ASSIGN(const auto copy, files_.open(aside, FileSystem::Mode::kWrite));
    HARTLEY_TRY(copy->write(0, rest));
    HARTLEY_TRY(copy->sync());
    log::error(
        "stream {}: the frame at row {} cannot be read; it and those behind it are moved to {}",
        stream.description.name, stream.extent.end, aside);
  }
  if (!rest.empty()) HARTLEY_TRY(file->truncate(stream.size));
  // What was found may be in the page cache alone and, after a failed sync, no longer marked dirty.
  const ByteView kept = ByteView(unindexed).first(unindexed.size() - rest.size());
  HARTLEY_TRY(file->write(stream.size - kept.size(), kept));
  HARTLEY_TRY(file->sync());
  return files_.sync_folder(folder_of(id));
}

Status Segments::remove(StreamId id) {
  streams_.erase(id);
  unsynced_.erase(id);
  HARTLEY_TRY(files_.remove(folder_of(id)));
  return files_.sync_folder(folder_);
}

Result<IndexedFrame> Segments::append(StreamId id, ByteView frame, bool allow_hole) {
  HARTLEY_TRY(status(id));
  Stream& stream = streams_.at(id);
  HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
  const FrameHeader& header = view.header;
  if (header.first < stream.extent.end || (header.first > stream.extent.end && !allow_hole)) {
    return error(Code::kConflict, "a frame starts at row {}, but the stored rows end at {}",
                 header.first, stream.extent.end);
  }
  stream.failure = write(id, stream, header.first, frame);
  HARTLEY_TRY(stream.failure);
  stream.extent.add(header, frame.size());
  return IndexedFrame{{header.first, header.end(), header.times, stream.segment,
                       stream.size - frame.size(), frame.size()},
                      stream.extent};
}

Status Segments::write(StreamId id, Stream& stream, RowOffset first, ByteView frame) {
  unsynced_.insert(id);
  if (stream.size == 0 || stream.size >= segment_bytes_) {
    HARTLEY_TRY(sync(id, stream));
    stream.segment = first;
    stream.size = 0;
    stream.is_new = true;
  }
  if (!stream.file) {
    HARTLEY_ASSIGN(stream.file, files_.open(path_of(id, stream.segment), FileSystem::Mode::kWrite));
  }
  if (stream.size == 0) {
    const Bytes header = hty_header(stream.description, Ending::kOpen);
    HARTLEY_TRY(stream.file->write(0, header));
    stream.size = header.size();
  }
  HARTLEY_TRY(stream.file->write(stream.size, frame));
  stream.size += frame.size();
  return {};
}

void Segments::sync() {
  for (const StreamId id : std::exchange(unsynced_, {})) fail(id, sync(id, streams_.at(id)));
  if (new_folders_.empty()) return;
  const Status synced = files_.sync_folder(folder_);
  for (const StreamId id : std::exchange(new_folders_, {})) fail(id, synced);
}

Status Segments::sync(StreamId id, Stream& stream) {
  if (!stream.file) return {};
  HARTLEY_TRY(std::exchange(stream.file, nullptr)->sync());
  return std::exchange(stream.is_new, false) ? files_.sync_folder(folder_of(id)) : Status();
}

Status Segments::status(StreamId id) const {
  const auto stream = streams_.find(id);
  return stream == streams_.end() ? error(Code::kNotFound, "the stream has been deleted")
                                  : stream->second.failure;
}

void Segments::fail(StreamId id, const Status& cause) {
  const auto stream = streams_.find(id);
  if (stream != streams_.end() && stream->second.failure.ok()) stream->second.failure = cause;
}

Result<Bytes> Segments::read(StreamId id, const FrameEntry& entry) const {
  const std::string path = path_of(id, entry.segment);
  const auto file = files_.open(path, FileSystem::Mode::kRead);
  if (file.status().code() == Code::kNotFound) return error(Code::kDamaged, "{} is missing", path);
  if (!file.ok()) return file.status();
  HARTLEY_ASSIGN(Bytes bytes, (*file)->read(entry.position, entry.bytes));
  const Result<FrameView> frame = intact_frame_at(bytes);
  const std::string place = fmt::format("{} at byte {}", path, entry.position);
  if (!frame.ok()) return frame.status().at(place);
  if (frame->header.first != entry.first || frame->header.end() != entry.end) {
    return error(Code::kDamaged, "{}: the frame holds other rows than the index says", place);
  }
  return bytes;
}

}  // namespace hartley
