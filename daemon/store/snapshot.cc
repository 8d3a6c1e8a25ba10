#include "daemon/store/snapshot.h"

#include "kernels/core/error.h"

namespace hartley {
namespace {

Status send(const FileCopy& copy, const BackupSink& sink) {
  const auto send_piece = [&](ByteView piece) { return sink(copy.path, piece); };
  if (copy.file && copy.size > 0) return copy.file->read_pieces(0, copy.size, send_piece);
  ByteView rest = copy.bytes;
  do {
    const size_t count = std::min(rest.size(), kFrameBytes);
    HARTLEY_TRY(send_piece(std::exchange(rest, rest.subspan(count)).first(count)));
  } while (!rest.empty());
  return {};
}

}  // namespace

Result<Snapshot> Snapshot::take(DataFolder& folder, std::vector<FileCopy> journal) {
  Snapshot snapshot(folder);
  HARTLEY_TRY(folder.with_catalogue([](Catalogue& catalogue) { return catalogue.freeze(true); }));
  folder.is_frozen = true;
  HARTLEY_ASSIGN(const uint64_t size, folder.catalogue_file()->size());
  snapshot.files_.push_back({DataFolder::kCatalogue, folder.catalogue_file(), size});
  const std::string log = std::string(DataFolder::kCatalogue) + "-wal";
  Result<Bytes> logged = folder.files.read_all(folder.path(log));
  if (logged.status().code() != Code::kNotFound) HARTLEY_TRY(logged.status());
  if (logged.ok() && !logged->empty())
    snapshot.files_.push_back({.path = log, .bytes = *std::move(logged)});
  snapshot.add("journal", std::move(journal));
  snapshot.add("ledger", folder.ledger.snapshot());
  snapshot.ends_ = folder.segments.ends();
  return snapshot;
}

void Snapshot::thaw(DataFolder& folder) {
  folder.is_frozen = false;
  std::ignore = thaw_catalogue(folder);
}

Status Snapshot::thaw_catalogue(DataFolder& folder) {
  return folder.with_catalogue([](Catalogue& catalogue) { return catalogue.freeze(false); });
}

void Snapshot::add(const std::string& folder, std::vector<FileCopy> copies) {
  for (FileCopy& copy : copies) {
    copy.path = folder + "/" + copy.path;
    files_.push_back(std::move(copy));
  }
}

Status Snapshot::copy_records_to(const BackupSink& sink) const {
  for (const FileCopy& copy : files_) HARTLEY_TRY(send(copy, sink));
  return {};
}

Status Snapshot::copy_segments_to(const BackupSink& sink) const {
  for (const auto& [id, end] : ends_) {
    HARTLEY_ASSIGN(const auto names, folder_->segments.list(id));
    for (const RowOffset name : names) {
      if (name >= end.extent.end) break;
      FileCopy copy{fmt::format("segments/{}/{}", to_string(id), Segments::name_of(name))};
      HARTLEY_ASSIGN(copy.file,
                     folder_->files.open(folder_->path(copy.path), FileSystem::Mode::kRead));
      HARTLEY_ASSIGN(copy.size, copy.file->size());
      if (name == end.segment && end.size > 0) copy.size = std::min(copy.size, end.size);
      HARTLEY_TRY(send(copy, sink).at(copy.path));
    }
  }
  return {};
}

}  // namespace hartley
