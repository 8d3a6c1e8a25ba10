// A stream's record: creating it, restoring it and changing it.
#include <algorithm>

#include "daemon/cluster/cluster.h"
#include "daemon/ingest/stream.h"
#include "formats/description.h"
#include "formats/time_text.h"

namespace hartley {
namespace {

constexpr size_t kMostRetiredMeasures = 4096;
constexpr size_t kMostHolds = 1024;

Status check_retention(const Retention& retention) {
  for (const Keep& keep : {retention.samples, retention.results, retention.events}) {
    if (keep.age.value_or(Duration()) < Duration() || keep.bytes > uint64_t{INT64_MAX})
      return error(Code::kUsage,
                   "a retention's age and size must be from 0, for no limit, to 2^63");
  }
  return {};
}

Labels updated(Labels labels, const StreamUpdate& update) {
  for (const std::string& key : update.remove_labels) labels.erase(key);
  for (const auto& [key, value] : update.set_labels) labels[key] = value;
  return labels;
}

Retention updated(const Retention& retention, const StreamUpdate& update) {
  return update.replace_retention ? update.retention : filled(update.retention, retention);
}

Description without_labels(Description description) {
  description.labels.clear();
  return description;
}

Result<Codec> first_codec(const StreamSpec& spec, const Config& config) {
  const std::string text = config.resolve(spec.description.name, {.codec = spec.codec}).codec;
  Result<Codec> codec = parse_codec(text, spec.description);
  if (codec.ok() || !spec.codec.empty()) return codec;
  return codec.status().at("the configuration gives it the codec " + quoted_text(text));
}

Status check_measures(const std::vector<MeasureCursor>& cursors, const Description& description,
                      const Config& config) {
  if (cursors.size() > kMostMeasures) {
    return error(Code::kLimit, "there are {} measures; the limit is {}", cursors.size(),
                 kMostMeasures);
  }
  std::set<std::string> labels;
  for (const MeasureCursor& cursor : cursors) {
    if (!labels.insert(cursor.spec.label()).second) {
      return error(Code::kUsage,
                   "it has another measure called {}; rename the new one with as=NAME",
                   quoted_text(cursor.spec.label()));
    }
    HARTLEY_TRY(Pipeline::check_results(description, cursor.spec));
    const size_t needed = Pipeline::floor_bytes(description, cursor.spec.window) + 2 * kFrameBytes;
    if (needed > config.share_bytes()) {
      return error(Code::kLimit,
                   "a window of {} rows of {} x {} is too large to hold: it needs {}, and a "
                   "stream's share of the pool is {}; "
                   "shorten the window, or raise memory.pool or memory.stream_share",
                   cursor.spec.window, name_of(description.type), description.channels.size(),
                   format_size(needed), format_size(config.share_bytes()));
    }
  }
  return {};
}

}  // namespace

Stream::Stream(Services& services, StoredStream stored, std::span<const MeasureSpec> measures,
               Chain chain)
    : services_(services),
      id_(stored.record.id),
      description_(without_labels(stored.record.description)),
      created_(stored.record.created),
      record_(std::move(stored.record)),
      chain_(chain),
      accepted_(stored.end()),
      durable_(stored.end()),
      extent_(stored.extent),
      last_row_(stored.extent.last_stored),
      results_(services.output, stored.last_windows),
      timer_(services.timers) {
  if (stored.tail.rows.rows > 0) tail_ = std::make_unique<Tail>(std::move(stored.tail));
  behind_ = tail_ != nullptr;
  // When those rows came is not stored, and it was no later than this.
  if (tail_) last_row_ = loaded_;
  set_frame_age();
  publish_measures(measures);
  for (MeasureRecord& measure : record_.measures) {
    if (measure.is_backfill) {
      restore_backfill(measure);
      continue;
    }
    MeasureCursor cursor{measure.id, measures_->at(measure.id), measure.next, measure.seen,
                         measure.stop};
    if (results_.stored_end(measure.id) < measure.stored) {
      // The store has lost results that the record counts on.
      cursor.next = measure.first;
      cursor.seen = measure.born;
    }
    const auto last = stored.last_windows.find(measure.id);
    if (last != stored.last_windows.end() && last->second >= cursor.next) {
      cursor.pass({.first = last->second,
                   .window = cursor.spec.window,
                   .hop = cursor.spec.hop,
                   .windows = 1});
    }
    if (cursor.is_finished()) continue;
    behind_ = behind_ || first_needed(cursor) + cursor.spec.window <= accepted_;
    cursors_.push_back(std::move(cursor));
  }
}

Result<std::shared_ptr<Stream>> Stream::create(Services& services, const StreamSpec& spec) {
  HARTLEY_TRY(check_description(spec.description));
  HARTLEY_TRY(check_retention(spec.retention));
  HARTLEY_ASSIGN(const Codec codec, first_codec(spec, services.config));
  // SQLite keeps the id as a signed key, and the ledger has 0 for itself.
  StreamRecord record{.id = StreamId{random_number() % INT64_MAX + 1},
                      .description = spec.description,
                      .codec = codec.spec,
                      .created = wall_time(),
                      .retention = spec.retention};
  if (codec.chain.loss.any()) record.lossy.push_back({.bound = codec.chain.loss.text()});
  const std::shared_ptr<Stream> stream(new Stream(services, {record}, {}, codec.chain));
  HARTLEY_TRY(stream->change_measures(spec.measures, false));
  return stream;
}

Result<std::shared_ptr<Stream>> Stream::restore(Services& services, StoredStream stored) {
  HARTLEY_ASSIGN(const Codec codec, parse_codec(stored.record.codec));
  std::vector<MeasureSpec> measures;
  for (const MeasureRecord& measure : stored.record.measures) {
    HARTLEY_ASSIGN(measures.emplace_back(),
                   parse_measure(measure.spec, {stored.record.description.clock}));
  }
  const std::shared_ptr<Stream> stream(
      new Stream(services, std::move(stored), measures, codec.chain));
  stream->event([] {})();
  return stream;
}

void Stream::save(Store::Done done) {
  const std::lock_guard lock(mutex_);
  save_locked(std::move(done));
}

void Stream::save_locked(Store::Done done) {
  ++saves_;
  auto note = event([this](const Status& status) {
    --saves_;
    is_unsaved_ = !status.ok();
    if (!status.ok()) fail(status);
  });
  services_.store.save(record_, [note, done = std::move(done)](const Status& status) mutable {
    note(status);
    if (done) done(status);
  });
}

Status Stream::update(const StreamUpdate& update, Store::Done done) {
  const std::lock_guard lock(mutex_);
  HARTLEY_TRY(ended_);
  HARTLEY_TRY(named(check_retention(update.retention)));
  Labels labels = updated(record_.description.labels, update);
  HARTLEY_TRY(named(check_labels(labels)));
  HARTLEY_ASSIGN(const Codec codec,
                 parse_codec(update.codec.empty() ? record_.codec : update.codec, description_));
  Result<std::vector<LossyRange>> lossy = lossy_ranges_with(codec.chain.loss);
  HARTLEY_TRY(named(lossy.status()));
  if (update.backfill && record_.measures.size() > kMostRetiredMeasures / 2) {
    return named(
        error(Code::kLimit, "it has had over {} measures and backfills", kMostRetiredMeasures / 2));
  }
  if (update.measures) HARTLEY_TRY(named(change_measures(*update.measures, update.keep_measures)));
  if (update.backfill) {
    std::vector<MeasureSpec> specs;
    std::ranges::copy_if(*measures_, std::back_inserter(specs), &StreamMeasure::is_live);
    if (update.measures) specs = *resolve_measures(*update.measures);
    add_backfills(specs, std::max(update.backfill->offset.value_or(RowOffset()),
                                  services_.store.usage(id_).first));
  }
  ++revision_;
  has_news_ = true;

  record_.description.labels = std::move(labels);
  record_.codec = codec.spec;
  record_.lossy = *std::move(lossy);
  record_.retention = updated(record_.retention, update);
  set_frame_age();
  chain_ = codec.chain;
  if (awake_) awake_->pipeline->set_chain(chain_);
  // The rows that a replay has yet to bring are before the change too.
  if (awake_ && tail_) spare_earlier_rows();
  save_locked(std::move(done));
  pump();
  return {};
}

bool Stream::would_change(const StreamUpdate& update) const {
  const std::lock_guard lock(mutex_);
  const Result<Codec> codec = parse_codec(update.codec.empty() ? record_.codec : update.codec);
  if (update.backfill || !codec.ok() || codec->spec != record_.codec ||
      updated(record_.description.labels, update) != record_.description.labels ||
      updated(record_.retention, update) != record_.retention)
    return true;
  if (!update.measures) return false;
  const auto specs = resolve_measures(*update.measures);
  if (!specs.ok()) return true;
  std::set<std::string> live;
  for (const MeasureCursor& cursor : cursors_) {
    if (!cursor.is_retired()) live.insert(cursor.spec.text());
  }
  std::set<std::string> wanted = update.keep_measures ? live : std::set<std::string>();
  for (const MeasureSpec& spec : *specs) wanted.insert(spec.text());
  return wanted != live;
}

// Rows can expire only once they are in a frame.
void Stream::set_frame_age() {
  const Config& config = services_.config;
  frame_age_ = config.frame_age;
  for (const Retention& retention : {config.retention_of(record_), config.retention}) {
    if (retention.samples.age > Duration())
      frame_age_ = std::min(frame_age_, *retention.samples.age);
  }
}

Status Stream::set_hold(const Hold& hold, Store::Done done) {
  if (!check_stream_name(hold.name).ok()) {
    return error(Code::kUsage, "{} cannot name a hold: use up to 200 letters, digits and '_-.:/'",
                 quoted_text(hold.name));
  }
  if (hold.first >= hold.end) return error(Code::kUsage, "the hold's range has no rows");
  const std::lock_guard lock(mutex_);
  HARTLEY_TRY(ended_);
  std::vector<Hold>& holds = record_.holds;
  const auto place = std::ranges::lower_bound(holds, hold.name, {}, &Hold::name);
  if (place != holds.end() && place->name == hold.name) {
    *place = hold;
  } else if (holds.size() < kMostHolds) {
    holds.insert(place, hold);
  } else {
    return named(error(Code::kLimit, "it has {} holds, which is the limit", kMostHolds));
  }
  save_locked(std::move(done));
  return {};
}

Status Stream::delete_hold(const std::string& name, Store::Done done) {
  const std::lock_guard lock(mutex_);
  HARTLEY_TRY(ended_);
  if (std::erase_if(record_.holds, [&](const Hold& hold) { return hold.name == name; }) == 0)
    return named(error(Code::kNotFound, "it has no hold called {}", quoted_text(name)));
  save_locked(std::move(done));
  return {};
}

std::vector<Hold> Stream::holds() const {
  const std::lock_guard lock(mutex_);
  return record_.holds;
}

Result<std::vector<MeasureSpec>> Stream::resolve_measures(const Measures& wanted) const {
  const Measures resolved = services_.config.resolve(name(), {.measures = wanted}).measures;
  if (resolved.specs.size() > kMostMeasures) {
    return error(Code::kLimit, "there are {} measures; the limit is {}", resolved.specs.size(),
                 kMostMeasures);
  }
  return parse_measures(resolved.specs, {description_.clock, resolved.window, resolved.hop});
}

Status Stream::change_measures(const Measures& wanted, bool keep) {
  HARTLEY_ASSIGN(const auto specs, resolve_measures(wanted));

  // A new measure's windows lie where they would if it had been there from the start.
  RowOffset origin = extent_.last_break;
  if (tail_ && !tail_->rows.marks.breaks.empty()) origin = tail_->rows.marks.breaks.back();
  if (awake_) {
    for (const RowOffset offset : awake_->pipeline->ring().marks().breaks) {
      if (offset < accepted_) origin = std::max(origin, offset);
    }
  }
  std::vector<MeasureRecord> records = record_.measures;
  std::vector<MeasureSpec> all(measures_->begin(), measures_->end());
  std::vector<MeasureCursor> live = cursors_;
  std::erase_if(live, [](const MeasureCursor& cursor) { return cursor.is_retired(); });
  std::vector<MeasureCursor> cursors = keep ? live : std::vector<MeasureCursor>();
  for (const MeasureSpec& spec : specs) {
    const auto same =
        std::ranges::find(live, spec.text(), [](const MeasureCursor& c) { return c.spec.text(); });
    if (same != live.end()) {
      if (!keep) cursors.push_back(*same);
      continue;
    }
    const auto id = static_cast<uint32_t>(records.size());
    const RowOffset first = origin + round_up(accepted_ - origin, spec.hop);
    records.push_back({id, spec.text(), first, accepted_, first, accepted_});
    all.push_back(spec);
    cursors.push_back({id, spec, first, accepted_});
  }
  if (records.size() - cursors.size() > kMostRetiredMeasures) {
    return error(Code::kLimit, "it has had more than {} measures; use a new stream",
                 kMostRetiredMeasures);
  }
  HARTLEY_TRY(check_measures(cursors, description_, services_.config));
  // One that is dropped still gets through the rows that there are now, unless that takes long.
  for (MeasureCursor cursor : cursors_) {
    if (std::ranges::find(cursors, cursor.id, &MeasureCursor::id) != cursors.end()) continue;
    records[cursor.id].stop = cursor.stop = std::min(
        cursor.stop, awake_ ? awake_->pipeline->soon_reached(cursor, accepted_) : accepted_);
    if (!cursor.is_finished()) cursors.push_back(std::move(cursor));
  }
  if (awake_) HARTLEY_TRY(awake_->pipeline->set_measures(cursors));

  record_.measures = std::move(records);
  for (const MeasureCursor& cursor : live) {
    const MeasureRecord& record = record_.measures[cursor.id];
    if (record.stop != RowOffset::max()) stop_backfills(record);
  }
  cursors_ = std::move(cursors);
  publish_measures(all);
  return {};
}

void Stream::publish_measures(std::span<const MeasureSpec> specs) {
  StreamMeasures all;
  for (const MeasureRecord& record : record_.measures) {
    all.push_back(
        {specs[record.id], record.id, record.spec, record.born, record.stop, record.is_backfill});
  }
  measures_ = std::make_shared<const StreamMeasures>(std::move(all));
  result_watchers_.poke(id_);
}

Labels Stream::labels() const {
  const std::lock_guard lock(mutex_);
  return record_.description.labels;
}

StreamInfo Stream::info() const {
  const std::lock_guard lock(mutex_);
  return info_locked();
}

StreamInfo Stream::info_locked() const {
  StreamInfo info{to_string(id_),    record_.description, {},
                  record_.codec,     record_.created,     accepted_,
                  durable_,          extent_.end,         standing_locked().measured,
                  extent_.raw_bytes, extent_.stored_bytes};
  const Usage usage = services_.store.usage(id_);
  info.raw_bytes -= std::min(info.raw_bytes, usage.expired_raw_bytes);
  info.stored_bytes -= std::min(info.stored_bytes, usage.expired_bytes);
  info.result_bytes = usage.result_bytes;
  info.first = usage.first;
  info.backfill_rows = backfill_rows();
  info.lossy = record_.lossy;
  if (services_.cluster != nullptr) info.server = services_.cluster->address();
  const std::optional<Absence> gone = services_.store.absence(id_, kSamples, RowOffset());
  if (info.first > RowOffset() && description_.clock.kind != Clock::Kind::kNone && gone &&
      gone->times != TimeRange::all())
    info.earliest_expired_time = gone->times.least;
  info.retention = record_.retention;
  info.effective_retention = services_.config.retention_of(record_);
  for (const MeasureCursor& cursor : cursors_) {
    if (cursor.is_retired()) continue;
    const MeasureRecord& record = record_.measures[cursor.id];
    info.measures.push_back({cursor.id, record.spec, cursor.spec.label(), record.first});
  }
  return info;
}

}  // namespace hartley
