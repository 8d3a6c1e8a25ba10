#pragma once

#include "daemon/store/data_folder.h"

namespace hartley {

// A data folder as it stood at one moment. It can be read for as long as the folder stays frozen.
class Snapshot {
 public:
  // Freezes the folder. Nothing may write to it from when `journal` was taken until this returns.
  static Result<Snapshot> take(DataFolder& folder, std::vector<FileCopy> journal);
  static void thaw(DataFolder& folder);
  // Lets its log be emptied again, once the records have been copied.
  static Status thaw_catalogue(DataFolder& folder);

  // For any thread.
  Status copy_records_to(const BackupSink& sink) const;
  Status copy_segments_to(const BackupSink& sink) const;

 private:
  explicit Snapshot(DataFolder& folder) : folder_(&folder) {}
  void add(const std::string& folder, std::vector<FileCopy> copies);

  DataFolder* folder_;
  std::vector<FileCopy> files_;
  std::map<StreamId, Segments::End> ends_;
};

}  // namespace hartley
