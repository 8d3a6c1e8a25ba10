#include "daemon/store/segments.h"

#include <algorithm>
#include <charconv>

#include "daemon/store/segment_reader.h"
#include "formats/hty.h"
#include "kernels/codec/frame_layout.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

// Reads the header, and then each run of the groups that serve the channels.
Result<Bytes> read_groups(File& file, const FrameEntry& entry, std::span<const uint32_t> channels) {
  Bytes frame(entry.bytes);
  const auto fill = [&](size_t first, size_t end) -> Status {
    HARTLEY_ASSIGN(const Bytes part, file.read(entry.position + first, end - first));
    std::ranges::copy(part, frame.data() + first);
    return {};
  };
  const size_t prefix = std::min(frame.size(), kFramePrefixBytes);
  HARTLEY_TRY(fill(0, prefix));
  if (!frame_length(frame).ok()) return frame;
  const size_t header_bytes = load<uint32_t>(&frame[HeaderBytes::kHeaderLengthAt]);
  HARTLEY_TRY(fill(prefix, std::min(frame.size(), header_bytes)));
  const Result<FrameView> view = parse_frame(frame);
  if (!view.ok()) return frame;
  SpanList wanted;
  for (const StoredGroup& group : view->groups) {
    if (group.serves(channels)) wanted.append(group.bytes);
  }
  for (const ByteView run : wanted.spans()) {
    const auto first = static_cast<size_t>(run.data() - frame.data());
    HARTLEY_TRY(fill(first, first + run.size()));
  }
  return frame;
}

}  // namespace

std::string Segments::name_of(RowOffset segment) {
  return fmt::format("{:019}.hty", segment.value);
}

Result<std::vector<StreamId>> Segments::streams() const {
  HARTLEY_ASSIGN(const auto names, files_.list(folder_));
  std::vector<StreamId> ids;
  for (const std::string& name : names) {
    uint64_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id, 16);
    if (name == to_string(StreamId{id})) ids.push_back(StreamId{id});
  }
  return ids;
}

Result<std::vector<RowOffset>> Segments::list(StreamId id) const {
  HARTLEY_ASSIGN(const auto names, files_.list(folder_of(id)));
  std::vector<RowOffset> segments;
  for (const std::string& name : names) {
    const RowOffset first(parse_count(name.substr(0, name.find('.'))).value_or(0));
    if (name == name_of(first)) segments.push_back(first);
  }
  return segments;
}

Result<std::vector<FrameEntry>> Segments::scan(StreamId id, RowOffset from) const {
  std::vector<FrameEntry> entries;
  // Retention may move rows to a new segment meanwhile, which a second listing shows.
  for (std::vector<RowOffset> known; entries.empty() || entries[0].first > from;) {
    HARTLEY_ASSIGN(const auto names, list(id));
    if (std::exchange(known, names) == names) break;
    entries.clear();
    for (size_t i = 0; i < names.size() && entries.empty(); ++i) {
      const RowOffset stop = i + 1 < names.size() ? names[i + 1] : RowOffset::max();
      if (stop <= from) continue;
      auto reader = SegmentReader::open(files_, path_of(id, names[i]));
      if (reader.status().code() == Code::kNotFound) continue;
      HARTLEY_TRY(reader.status());
      for (RowOffset reached = names[i];;) {
        HARTLEY_ASSIGN(const auto piece, reader->next());
        if (!piece) break;
        if (!piece->header || piece->header->first < reached || piece->header->end() > stop)
          continue;
        reached = piece->header->end();
        if (reached <= from) continue;
        entries.push_back(FrameEntry::of(*piece->header, names[i], piece->position,
                                         piece->end - piece->position));
      }
    }
  }
  return entries;
}

Result<Bytes> Segments::read(StreamId id, const FrameEntry& entry,
                             std::span<const uint32_t> channels) const {
  const std::string path = path_of(id, entry.segment);
  const auto file = files_.open(path, FileSystem::Mode::kRead);
  if (file.status().code() == Code::kNotFound) return error(Code::kDamaged, "{} is missing", path);
  if (!file.ok()) return file.status();
  HARTLEY_ASSIGN(Bytes bytes, channels.empty() ? (*file)->read(entry.position, entry.bytes)
                                               : read_groups(**file, entry, channels));
  const Result<FrameView> frame = parse_intact_frame(bytes, channels);
  const std::string place = fmt::format("{} at byte {}", path, entry.position);
  if (!frame.ok()) return frame.status().at(place);
  if (frame->header.first != entry.first || frame->header.end() != entry.end) {
    return error(Code::kDamaged, "{}: the frame holds other rows than the index says", place);
  }
  return bytes;
}

void Segments::describe(StreamId id, const Description& description) {
  streams_[id].description = description;
}

void Segments::set_end(StreamId id, const End& end) {
  Stream& stream = streams_.at(id);
  stream.written = stream.synced = end;
}

std::map<StreamId, Segments::End> Segments::ends() const {
  std::map<StreamId, End> all;
  for (const auto& [id, stream] : streams_) all[id] = stream.synced;
  return all;
}

void Segments::forget(StreamId id) {
  streams_.erase(id);
  unsynced_.erase(id);
}

Status Segments::remove_folder(StreamId id) {
  HARTLEY_TRY(files_.remove(folder_of(id)));
  return files_.sync_folder(folder_);
}

Result<IndexedFrame> Segments::append(StreamId id, ByteView frame, Duration stamp,
                                      bool allow_hole) {
  const auto found = streams_.find(id);
  if (found == streams_.end()) return error(Code::kNotFound, "the stream has been deleted");
  Stream& stream = found->second;
  HARTLEY_ASSIGN(const FrameView view, parse_frame(frame));
  const FrameHeader& header = view.header;
  End end = stream.written;
  if (header.first < end.extent.end || (header.first > end.extent.end && !allow_hole)) {
    return error(Code::kConflict, "a frame starts at row {}, but the stored rows end at {}",
                 header.first, end.extent.end);
  }
  HARTLEY_TRY(cut_leftovers(id, stream));
  if (end.size == 0 || end.size >= std::min(segment_bytes_, stream.most_bytes)) {
    HARTLEY_TRY(sync(id, stream));
    end = {end.extent, header.first};
  }
  const std::pair before(end.segment, end.size);
  if (const Status written = write(id, stream, end, frame); !written.ok()) {
    // The frames before it are kept, so that a disk with little room still makes headway.
    if (before.second == 0) stream.file.reset();
    stream.leftovers = before;
    if (sync(id, stream).ok()) std::ignore = cut_leftovers(id, stream);
    return written;
  }
  FrameEntry entry = FrameEntry::of(header, end.segment, end.size - frame.size(), frame.size());
  entry.stamp = stamp;
  end.extent.add(header, frame.size());
  stream.written = end;
  unsynced_.insert(id);
  return IndexedFrame{entry, end.extent};
}

Status Segments::write(StreamId id, Stream& stream, End& end, ByteView frame) {
  if (!stream.has_folder) {
    HARTLEY_TRY(files_.make_folder(folder_of(id)));
    stream.has_folder = has_new_folders_ = true;
  }
  if (!stream.file) {
    HARTLEY_ASSIGN(stream.file, files_.open(path_of(id, end.segment), FileSystem::Mode::kWrite));
  }
  const uint64_t start = end.size;
  if (start == 0) {
    const Bytes header = hty_header(stream.description, Ending::kOpen);
    HARTLEY_TRY(stream.file->write(0, header));
    end.size = header.size();
  }
  HARTLEY_TRY(stream.file->write(end.size, frame));
  end.size += frame.size();
  // Lets the disk work on these bytes while the rest of a batch is written.
  stream.file->start_writeback(start, end.size - start);
  return {};
}

std::map<StreamId, Status> Segments::sync() {
  for (const StreamId id : std::exchange(unsynced_, {})) std::ignore = sync(id, streams_.at(id));
  return std::exchange(failures_, {});
}

Status Segments::sync(StreamId id, Stream& stream) {
  if (!stream.file) return {};
  const bool is_new = stream.synced.size == 0 || stream.synced.segment != stream.written.segment;
  const Status status = [&] {
    HARTLEY_TRY(std::exchange(stream.file, nullptr)->sync());
    if (is_new) HARTLEY_TRY(files_.sync_folder(folder_of(id)));
    if (has_new_folders_) HARTLEY_TRY(files_.sync_folder(folder_));
    has_new_folders_ = false;
    return Status();
  }();
  if (status.ok()) {
    stream.synced = stream.written;
  } else {
    // The pages may be gone though a second sync would pass, so they are written again.
    stream.leftovers = {stream.written.segment, is_new ? 0 : stream.synced.size};
    stream.written = stream.synced;
    failures_[id] = status;
    std::ignore = cut_leftovers(id, stream);
  }
  return status;
}

Status Segments::cut_leftovers(StreamId id, Stream& stream) {
  if (!stream.leftovers) return {};
  const auto [segment, size] = *stream.leftovers;
  const std::string path = path_of(id, segment);
  // Retention may have taken the segment since.
  HARTLEY_ASSIGN(const bool exists, files_.exists(path));
  if (exists && size > 0) {
    HARTLEY_ASSIGN(const auto file, files_.open(path, FileSystem::Mode::kWrite));
    HARTLEY_ASSIGN(const uint64_t has, file->size());
    HARTLEY_TRY(file->truncate(std::min(size, has)));
    HARTLEY_TRY(file->sync());
  } else if (stream.has_folder) {
    HARTLEY_TRY(files_.remove(path));
    HARTLEY_TRY(files_.sync_folder(folder_of(id)));
  }
  stream.leftovers.reset();
  return {};
}

}  // namespace hartley
