// Finding and mending damage in a data folder that no daemon is using.
#pragma once

#include "daemon/store/local_options.h"

namespace hartley {

struct Flaw {
  enum class Kind : uint8_t {
    kDamage,  // A repair would deal with it.
    kLoss,    // It is on record as lost, and reads report it.
  };

  Kind kind = Kind::kDamage;
  std::string stream;   // Empty if it touches none.
  std::string measure;  // If it touches results, and then the rows are where their windows start.
  RowOffset first;
  RowOffset end;
  std::string cause;
};

struct CheckReport {
  std::vector<Flaw> flaws;
  uint64_t streams = 0;
  uint64_t frames = 0;
  uint64_t bytes = 0;

  bool has_damage() const;
};

// Reads every file, and changes none of the data.
Result<CheckReport> check_folder(const LocalStoreOptions& options);

// Keeps all that can be read, and moves the rest to damaged/. It can be cut off and run again.
Status repair_folder(LocalStoreOptions options);

// Fails unless a store has been there.
Status check_is_data_folder(const LocalStoreOptions& options);

}  // namespace hartley
