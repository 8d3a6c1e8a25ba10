#include "daemon/store/check.h"

#include <algorithm>

#include "daemon/store/data_folder.h"
#include "daemon/store/journal.h"
#include "daemon/store/segment_reader.h"
#include "kernels/core/error.h"

namespace hartley {
namespace {

class Check {
 public:
  explicit Check(DataFolder& folder) : folder_(folder) {}

  Result<CheckReport> run() {
    HARTLEY_ASSIGN(known_, folder_.ledger.read());
    was_clean_ = known_.state && !known_.state->in_use;
    for (const std::string& damage : known_.damage) add(damage + "; the other copy is used");
    if (!known_.state)
      add(folder_.path("ledger") + " is missing, or both its copies are unreadable");
    HARTLEY_ASSIGN(const auto ids, folder_.segments.streams());
    for (const StreamId id : ids) {
      if (!known_.records.contains(id) && !known_.deleted.contains(id))
        add(folder_.segments.folder_of(id) + " belongs to no stream in the ledger");
    }
    HARTLEY_TRY(open_catalogue());
    for (const auto& [id, record] : known_.records) HARTLEY_TRY(check_stream(record));
    HARTLEY_TRY(check_journal());
    if (catalogue_ && catalogue_->damaged_rows() > 0)
      add(folder_.path(DataFolder::kCatalogue) + " has rows that fail their checksums");
    std::map<std::string, std::vector<Flaw>> by_stream;
    for (Flaw& flaw : std::exchange(report_.flaws, {})) by_stream[flaw.stream].push_back(flaw);
    for (const auto& [stream, flaws] : by_stream)
      report_.flaws.insert(report_.flaws.end(), flaws.begin(), flaws.end());
    return report_;
  }

 private:
  void add(std::string cause) { report_.flaws.push_back({.cause = std::move(cause)}); }

  // Returns whether any of the range is not on record as gone.
  bool add(const StreamRecord& record, SeriesId series, RowOffset first, RowOffset end,
           const std::string& cause) {
    const auto parts = known_.expiries[record.id].of(series).present(first, end);
    for (const auto& [from, to] : parts) {
      report_.flaws.push_back({Flaw::Kind::kDamage, record.description.name,
                               measure_of(record, series), from, to, cause});
    }
    return !parts.empty();
  }

  static std::string measure_of(const StreamRecord& record, SeriesId series) {
    return series < record.measures.size() ? record.measures[series].spec : "";
  }

  // Damage to the catalogue's structure is a flaw, and what it hides is then missing.
  template <typename T>
  Result<T> despite_damage(Result<T> result) {
    if (result.status().code() != Code::kDamaged) return result;
    if (!std::exchange(catalogue_is_damaged_, true)) add(result.status().message());
    return T();
  }

  Status open_catalogue() {
    const std::string path = folder_.path(DataFolder::kCatalogue);
    HARTLEY_ASSIGN(const bool exists, folder_.files.exists(path));
    if (!exists) {
      if (!known_.records.empty()) add(path + " is missing");
      return {};
    }
    return despite_damage([&]() -> Result<bool> {
             HARTLEY_ASSIGN(catalogue_, Catalogue::open_to_read(folder_.files, path));
             HARTLEY_TRY(catalogue_->verify());
             return true;
           }())
        .status();
  }

  Status check_stream(const StreamRecord& record) {
    ++report_.streams;
    const Expiry& expiry = known_.expiries[record.id];
    for (const auto& [series, absent] : expiry.series) {
      for (const Absence& range : absent.ranges) {
        if (!range.is_lost) continue;
        report_.flaws.push_back({Flaw::Kind::kLoss, record.description.name,
                                 measure_of(record, series), range.first, range.end,
                                 "lost to damage"});
      }
    }
    HARTLEY_ASSIGN(const RowOffset indexed, index_end(record.id));
    HARTLEY_TRY(check_segments(record, std::max(indexed, expiry.extent.end)));
    for (const MeasureRecord& measure : record.measures)
      HARTLEY_TRY(check_results(record, measure));
    return {};
  }

  Result<RowOffset> index_end(StreamId id) {
    constexpr size_t kPage = 1024;
    for (RowOffset end;;) {
      if (!catalogue_) return end;
      HARTLEY_ASSIGN(const auto page, despite_damage(catalogue_->frames(id, end, kPage)));
      if (page.empty()) return end;
      end = page.back().entry.end;
    }
  }

  Status check_segments(const StreamRecord& record, RowOffset known_end) {
    RowOffset& reached = framed_[record.id];
    std::string damage;  // Since the last frame that had a header.
    const auto pass_to = [&](RowOffset row) {
      const bool has_rows =
          add(record, kSamples, reached, row, damage.empty() ? "no segment has them" : damage);
      if (!has_rows && !damage.empty())
        report_.flaws.push_back({.stream = record.description.name, .cause = damage});
      damage.clear();
      reached = std::max(reached, row);
    };
    HARTLEY_ASSIGN(const auto names, folder_.segments.list(record.id));
    for (const RowOffset name : names) {
      const std::string path = folder_.segments.path_of(record.id, name);
      HARTLEY_ASSIGN(SegmentReader reader, SegmentReader::open(folder_.files, path));
      report_.bytes += reader.size();
      while (true) {
        HARTLEY_ASSIGN(const auto piece, reader.next());
        if (!piece) break;
        const bool may_be_torn = !was_clean_ && name == names.back() && reached >= known_end;
        if (!piece->damage.ok() && may_be_torn) break;
        if (piece->header) pass_to(piece->header->first);
        if (!piece->damage.ok())
          damage = fmt::format("{} at byte {}: {}", path, piece->position, piece->damage.message());
        if (piece->header && !piece->damage.ok()) pass_to(piece->header->end());
        if (!piece->header) continue;
        if (piece->damage.ok()) check_for_return(record, *piece->header);
        reached = std::max(reached, piece->header->end());
        ++report_.frames;
      }
    }
    pass_to(known_end);
    return {};
  }

  void check_for_return(const StreamRecord& record, const FrameHeader& header) {
    if (!known_.expiries[record.id].of(kSamples).is_lost(header.first)) return;
    report_.flaws.push_back({Flaw::Kind::kDamage, record.description.name, "", header.first,
                             header.end(),
                             "they are on record as lost, but a segment has them again"});
  }

  Status check_results(const StreamRecord& record, const MeasureRecord& measure) {
    const std::string cause = "they are missing from the catalogue, or fail their checksum";
    RowOffset at;
    while (catalogue_) {
      HARTLEY_ASSIGN(const auto stored,
                     despite_damage(catalogue_->results(record.id, measure.id, at)));
      if (!stored) break;
      add(record, measure.id, at, stored->before.end, cause);
      at = stored->after().end;
    }
    // After a crash it is normal for the last to be missing, and they are computed again.
    if (was_clean_) add(record, measure.id, at, measure.stored, cause);
    return {};
  }

  Status check_journal() {
    HARTLEY_ASSIGN(auto journal,
                   Journal::read(folder_.files, folder_.path("journal"), [&](StreamId id) {
                     return framed_.contains(id) ? framed_[id] : RowOffset::max();
                   }));
    if (journal.is_missing && !was_clean_ && !known_.records.empty())
      add(fmt::format("{} {}", folder_.path("journal"), Journal::kMissing));
    for (const Journal::Damage& damage : journal.damage) {
      add(fmt::format("{} is damaged at byte {}{}", damage.path, damage.position,
                      damage.is_corrected ? "; that can be put right" : ""));
      if (damage.rows && framed_.contains(damage.rows->first))
        journal.tails[damage.rows->first].push_back({{damage.rows->second}});
    }
    for (auto& [id, tails] : journal.tails) {
      std::ranges::sort(tails, {}, [](const Tail& tail) { return tail.rows.first; });
      RowOffset& reached = framed_[id];
      for (const Tail& tail : tails) {
        add(known_.records[id], kSamples, reached, tail.rows.first,
            "neither a segment nor an intact record of the journal has them");
        reached = std::max(reached, tail.rows.end());
      }
    }
    return {};
  }

  DataFolder& folder_;
  Ledger::Contents known_;
  bool was_clean_ = false;
  std::optional<Catalogue> catalogue_;
  bool catalogue_is_damaged_ = false;
  std::map<StreamId, RowOffset> framed_;
  CheckReport report_;
};

}  // namespace

bool CheckReport::has_damage() const {
  return std::ranges::find(flaws, Flaw::Kind::kDamage, &Flaw::kind) != flaws.end();
}

Status check_is_data_folder(const LocalStoreOptions& options) {
  HARTLEY_ASSIGN(const auto names, options.files->list(options.folder));
  if (std::ranges::binary_search(names, "ledger") || std::ranges::binary_search(names, "segments"))
    return {};
  return error(Code::kNotFound, "{} is not a data folder: it has neither a ledger nor segments",
               printable(options.folder));
}

Result<CheckReport> check_folder(const LocalStoreOptions& options) {
  HARTLEY_TRY(check_is_data_folder(options));
  HARTLEY_ASSIGN(const auto folder, DataFolder::lock(options));
  return Check(*folder).run();
}

}  // namespace hartley
