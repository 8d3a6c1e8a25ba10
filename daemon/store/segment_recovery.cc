#include "daemon/store/segment_recovery.h"

#include <algorithm>

#include "daemon/log.h"
#include "daemon/store/segment_reader.h"
#include "formats/hty.h"

namespace hartley {
namespace {

class SegmentRecovery {
 public:
  SegmentRecovery(DataFolder& folder, const StreamRecord& record, const SegmentEvidence& evidence)
      : folder_(folder), record_(record), evidence_(evidence), end_{evidence.extent} {}

  Result<std::vector<IndexedFrame>> run() {
    HARTLEY_TRY(remove_drafts());
    HARTLEY_ASSIGN(const auto names, folder_.segments.list(record_.id));
    for (size_t i = 0; i < names.size(); ++i) {
      const RowOffset stop = i + 1 < names.size() ? names[i + 1] : RowOffset::max();
      if (stop > evidence_.extent.end) HARTLEY_TRY(take_segment(names[i], stop));
    }
    folder_.segments.set_end(record_.id, end_);
    return std::move(found_);
  }

 private:
  // The bytes of the segment in hand.
  struct Marks {
    uint64_t known = 0;  // The index has those before this, so they were synced.
    uint64_t kept = 0;
    bool has_frames_behind = false;
  };

  std::string own_folder() const { return folder_.segments.folder_of(record_.id); }

  Status remove_drafts() {
    HARTLEY_ASSIGN(const auto names, folder_.files.list(own_folder()));
    for (const std::string& name : names) {
      if (name.ends_with(kDraftSuffix))
        HARTLEY_TRY(folder_.files.remove(own_folder() + "/" + name));
    }
    return {};
  }

  Status take_segment(RowOffset name, RowOffset stop) {
    const std::string path = folder_.segments.path_of(record_.id, name);
    const std::optional<FrameEntry>& placed = evidence_.placed;
    const uint64_t start = placed && placed->segment == name ? placed->position + placed->bytes : 0;
    HARTLEY_ASSIGN(SegmentReader reader,
                   SegmentReader::open(folder_.files, path, start, FileSystem::Mode::kWrite));
    end_.segment = name;
    end_.size = 0;
    if (reader.size() < start) {
      log::error(
          "stream '{}': {} has lost its last {} bytes; reads report the rows that were there",
          record_.description.name, path, start - reader.size());
      return {};
    }
    HARTLEY_ASSIGN(const Marks marks, take_frames(reader, start, stop));
    // A segment is synced before the next is begun.
    if (stop != RowOffset::max()) return {};
    end_.size = marks.kept;
    return marks.known == reader.size() && marks.kept > 0 ? Status() : settle(reader, path, marks);
  }

  Result<Marks> take_frames(SegmentReader& reader, uint64_t start, RowOffset stop) {
    Marks marks{start, start};
    for (bool is_broken = false;;) {
      HARTLEY_ASSIGN(const auto piece, reader.next());
      if (!piece) return marks;
      const std::optional<FrameHeader>& header = piece->header;
      if (header && header->end() <= evidence_.extent.end && found_.empty()) {
        marks.known = marks.kept = piece->end;
        is_broken = false;
        continue;
      }
      const bool fits = header && header->first >= end_.extent.end && header->end() <= stop &&
                        check_frame(*header, record_.description).ok();
      const bool is_intact = fits && piece->damage.ok();
      // Damage among rows that are known says nothing against the frame that follows them.
      const bool follows =
          is_intact && header->first == evidence_.extent.end && end_.segment < header->first;
      is_broken = (is_broken || !is_intact) && !follows;
      if (is_broken && stop == RowOffset::max() && !evidence_.was_durable(end_.extent.end)) {
        marks.has_frames_behind = marks.has_frames_behind || is_intact;
      } else if (fits) {
        add(*piece);
        marks.kept = piece->end;
        is_broken = false;
      }
    }
  }

  void add(const SegmentReader::Piece& piece) {
    const FrameHeader& header = piece.header.value();
    FrameEntry entry =
        FrameEntry::of(header, end_.segment, piece.position, piece.end - piece.position);
    entry.stamp = folder_.now();
    end_.extent.add(header, entry.bytes);
    found_.push_back({entry, end_.extent});
  }

  Status settle(SegmentReader& reader, const std::string& path, const Marks& marks) {
    File& file = reader.file();
    if (marks.kept < reader.size() &&
        (marks.has_frames_behind || evidence_.was_durable(end_.extent.end))) {
      // Pages reach the disk in any order, so this can be a torn end too.
      HARTLEY_ASSIGN(
          const std::string aside,
          folder_.aside(fmt::format("{}-from-{}.cut", to_string(record_.id), end_.extent.end)));
      HARTLEY_TRY(folder_.files.replace(aside, [&](const FileSystem::Append& append) {
        return file.read_pieces(marks.kept, reader.size(), append);
      }));
      log::error(
          "stream '{}': the frame at row {} cannot be read; it and those behind it are moved to {}",
          record_.description.name, end_.extent.end, aside);
    }
    if (marks.kept == 0) {
      HARTLEY_TRY(folder_.files.remove(path));
    } else {
      HARTLEY_TRY(file.truncate(marks.kept));
      // What was found may be in the page cache alone and, after a failed sync, no longer dirty.
      HARTLEY_TRY(file.write_again(marks.known, marks.kept));
      HARTLEY_TRY(file.sync());
    }
    return folder_.files.sync_folder(own_folder());
  }

  DataFolder& folder_;
  const StreamRecord& record_;
  const SegmentEvidence& evidence_;
  Segments::End end_;
  std::vector<IndexedFrame> found_;
};

}  // namespace

Result<std::vector<IndexedFrame>> recover_segments(DataFolder& folder, const StreamRecord& record,
                                                   const SegmentEvidence& evidence) {
  return SegmentRecovery(folder, record, evidence).run();
}

}  // namespace hartley
