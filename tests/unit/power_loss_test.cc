// Power loss at any moment of ingest, retention or recovery, on a disk that may fail as well.
#include "rig.h"

namespace hartley::testing {
namespace {

using Action = FakeDisk::Action;
using Verdict = FakeDisk::Verdict;

const Hold kHold{"event", RowOffset(700), RowOffset(1500)};
const std::map<std::string, Retention> kRetentions = {{"plain", {}},
                                                      {"slow", {}},
                                                      {"rolling", {.samples = {.bytes = 1500}}},
                                                      {"trend", {.results = {.bytes = 1000}}}};

// What clients have been told.
struct Promises {
  std::map<std::string, RowOffset> durable;
  bool is_held = false;
  std::set<std::string> deleted;
};

struct Trial {
  int cuts = 0;
  uint64_t seed = 0;
  uint64_t failure_odds = 0;  // One action in this many fails; 0 for none.
  // Its streams have a lossy codec and no retention, so that only their frames need results synced.
  bool is_lossy = false;
  // The syncs that are taken out.
  std::function<bool(Action, const std::string&)> skips = [](Action, const std::string&) {
    return false;
  };
};

// One life of the daemon: recovery, a check of what the last life promised, and more work. The
// disk is copied at the moment of the cut, and what happens to the original after that is ignored.
class Life {
 public:
  Life(const Trial& trial, Random& random, std::shared_ptr<FakeDisk> disk, Promises promised)
      : trial_(trial),
        random_(random()),
        disk_random_(random()),
        rig_(std::move(disk)),
        promised_(std::move(promised)) {
    // Short lives end in recovery. Some end in a kill, which leaves unsynced writes for the next.
    actions_left_ = 1 + random() % (random() % 4 == 0 ? 60 : 600);
    if (random() % 2 == 0) rig_.most_framed_streams = 0;
    rig_.disk->set_judge(
        [this](Action action, const std::string& path) { return judge(action, path); });
  }
  ~Life() {
    writers_.clear();
    rig_.stop();
  }
  Life(const Life&) = delete;
  Life& operator=(const Life&) = delete;

  Status run() {
    HARTLEY_TRY(rig_.start());
    was_cut_in_recovery = is_cut_;
    HARTLEY_TRY(check());
    may_fail_ = true;
    for (int steps = 0; !is_cut_; ++steps) {
      work();
      // Streams that have failed wait before they try again.
      if (steps == kMostSteps) actions_left_ = 1;
    }
    return {};
  }

  std::shared_ptr<FakeDisk> left;
  Promises left_promised;
  bool was_cut_in_recovery = false;
  bool has_expired = false;
  bool has_loss = false;

 private:
  static constexpr int kMostSteps = 100;

  Verdict judge(Action action, const std::string& path) {
    if (--actions_left_ == 0 && !is_cut_) {
      const std::lock_guard lock(mutex_);
      left_promised = promised_;
      left = disk_random_() % 8 == 0 && trial_.failure_odds == 0
                 ? rig_.disk->copy()
                 : rig_.disk->after_power_loss(disk_random_);
      is_cut_ = true;
    }
    if (trial_.skips(action, path)) return Verdict::kPretend;
    return may_fail_ && trial_.failure_odds > 0 && disk_random_() % trial_.failure_odds == 0
               ? Verdict::kFail
               : Verdict::kPass;
  }

  void promise(const std::function<void(Promises&)>& change) {
    const std::lock_guard lock(mutex_);
    change(promised_);
  }

  Status check() {
    for (const std::string& name : promised_.deleted) {
      if (rig_.registry().find(name).ok()) return error(Code::kExists, "{} is back", name);
    }
    for (const auto& [name, durable] : promised_.durable) {
      const ReadBack back = rig_.read_back(name);
      HARTLEY_TRY(back.wrong);
      has_loss = has_loss || back.has_loss;
      if (back.end < durable)
        return error(Code::kGap, "{} ends at {}, not {}", name, back.end, durable);
      for (const Gap& gap : back.row_gaps) {
        const bool is_held = promised_.is_held && gap.first < kHold.end && gap.end > kHold.first;
        if (name != "rolling" || is_held || gap.cause.code() != Code::kNotFound)
          return gap.cause.at(fmt::format("{}: rows {} to {}", name, gap.first, gap.end));
        has_expired = true;
      }
      for (const Gap& gap : back.result_gaps) {
        if (name != "trend" || gap.cause.code() != Code::kNotFound)
          return gap.cause.at(fmt::format("{}: results {} to {}", name, gap.first, gap.end));
      }
    }
    return {};
  }

  void work() {
    const std::string& name =
        std::next(kRetentions.begin(), static_cast<ptrdiff_t>(random_() % kRetentions.size()))
            ->first;
    if (trial_.is_lossy && kRetentions.at(name) != Retention()) return;
    if (random_() % 20 == 0) return churn();
    std::unique_ptr<RigWriter>& writer = writers_[name];
    if (!writer) writer = open(name);
    if (!writer) return;
    const uint64_t rows = 1 + random_() % (name == "slow" ? 20 : trial_.is_lossy ? 600 : 300);
    const bool flush = name != "slow" && random_() % 2 == 0;
    random_() % 2 == 0 ? writer->send(rows, flush) : void(writer->write(rows, flush));
    for (const auto& entry : writers_) {
      if (!entry.second) continue;
      const RowOffset durable = entry.second->acks().durable;
      promise([&](Promises& all) { all.durable[entry.first] = durable; });
    }
    if (!writer->failure().ok() || random_() % 15 == 0) writer.reset();
  }

  std::unique_ptr<RigWriter> open(const std::string& name) {
    StreamSpec spec = rig_spec(name, kRetentions.at(name));
    if (trial_.is_lossy) spec.codec = "quantize:abs=3+fast";
    const StreamPtr stream = value_of(rig_.registry().find_or_create(spec));
    if (name == "rolling" && !promised_.is_held) {
      if (!rig_.registry().set_hold(*stream, kHold).ok()) return nullptr;
      promise([](Promises& all) { all.is_held = true; });
    }
    auto writer = RigWriter::open(stream);
    return writer.ok() ? *std::move(writer) : nullptr;
  }

  // Its labels are long, so that the ledger is rewritten too.
  void churn() {
    StreamSpec spec = rig_spec(fmt::format("brief/{}", random_()));
    for (int i = 0; i < 64; ++i)
      spec.description.labels[fmt::format("k{}", i)] = std::string(250, 'v');
    const std::string& name = spec.description.name;
    if (auto writer = RigWriter::open(value_of(rig_.registry().find_or_create(spec))); writer.ok())
      std::ignore = (*writer)->write(100, random_() % 2 == 0);
    if (rig_.registry().remove(name).ok())
      promise([&](Promises& all) { all.deleted.insert(name); });
  }

  const Trial& trial_;
  Random random_;
  Random disk_random_;
  Rig rig_;
  std::map<std::string, std::unique_ptr<RigWriter>> writers_;
  std::atomic<int64_t> actions_left_;
  std::atomic<bool> is_cut_ = false;
  std::atomic<bool> may_fail_ = false;
  std::mutex mutex_;
  Promises promised_;  // Changed under mutex_.
};

struct Outcomes {
  int in_recovery = 0;
  int after_expiry = 0;
  int after_loss = 0;
};

Result<Outcomes> run(const Trial& trial) {
  constexpr int kLivesOnOneDisk = 25;
  Random random(trial.seed);
  Outcomes tally;
  std::shared_ptr<FakeDisk> disk;
  Promises promised;
  for (int cut = 0; cut < trial.cuts; ++cut) {
    if (cut % kLivesOnOneDisk == 0) {
      disk = std::make_shared<FakeDisk>();
      promised = {};
    }
    Life life(trial, random, disk, promised);
    HARTLEY_TRY(life.run().at(fmt::format("after cut {}", cut)));
    disk = life.left;
    promised = life.left_promised;
    tally.in_recovery += life.was_cut_in_recovery ? 1 : 0;
    tally.after_expiry += life.has_expired ? 1 : 0;
    tally.after_loss += life.has_loss ? 1 : 0;
  }
  return tally;
}

uint64_t seed() { return 1 + GTEST_FLAG_GET(random_seed); }

TEST(PowerLoss, EveryDurableRowAndItsResultsComeBackOnce) {
  const Outcomes tally = value_of(run({.cuts = 1025, .seed = seed()}));
  EXPECT_GT(tally.in_recovery, 100);
  EXPECT_GT(tally.after_expiry, 100);
}

TEST(PowerLoss, WritesAndSyncsThatFailGiveNoFalseAck) {
  EXPECT_TRUE(is_ok(run({.cuts = 300, .seed = seed(), .failure_odds = 60}).status()));
}

TEST(PowerLoss, ResultsOverLossyFramesAreThoseOfTheRowsAsSent) {
  EXPECT_GT(value_of(run({.cuts = 300, .seed = seed(), .is_lossy = true})).after_loss, 100);
  EXPECT_TRUE(
      is_ok(run({.cuts = 150, .seed = seed(), .failure_odds = 60, .is_lossy = true}).status()));
}

TEST(PowerLoss, LossyFramesNeedTheirResultsSynced) {
  const auto skips = [](Action action, const std::string& path) {
    return action == Action::kSync && path.ends_with("-wal");
  };
  const Status status =
      run({.cuts = 1000, .seed = seed(), .is_lossy = true, .skips = skips}).status();
  EXPECT_NE(status.message().find("the result at row"), std::string::npos) << status.message();
}

struct Omission {
  const char* name;
  Action action;
  const char* path;
};

class PowerLossWithout : public ::testing::TestWithParam<Omission> {};

TEST_P(PowerLossWithout, ASyncIsCaught) {
  const Omission omission = GetParam();
  const auto skips = [&](Action action, const std::string& path) {
    return action == omission.action && path.find(omission.path) != std::string::npos;
  };
  EXPECT_FALSE(run({.cuts = 1000, .seed = seed(), .skips = skips}).ok());
}

INSTANTIATE_TEST_SUITE_P(
    The, PowerLossWithout,
    ::testing::Values(Omission{"journal", Action::kSync, "/journal/"},
                      Omission{"segments", Action::kSync, "/segments/"},
                      Omission{"ledger", Action::kSync, "/ledger/"},
                      Omission{"sqlite", Action::kSync, "/catalogue"},
                      Omission{"journal_folder", Action::kSyncFolder, "/journal"},
                      Omission{"segment_folders", Action::kSyncFolder, "/segments/"},
                      Omission{"ledger_folder", Action::kSyncFolder, "/ledger"}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace hartley::testing
