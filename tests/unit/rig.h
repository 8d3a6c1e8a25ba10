// A daemon with no servers on a fake disk, and streams whose rows and results are known.
#pragma once

#include "daemon/access/gate.h"
#include "daemon/node.h"
#include "fake_disk.h"
#include "fixtures.h"

namespace hartley::testing {

// Polls for a while, and returns whether it came to hold.
bool eventually(const std::function<bool()>& condition);

// Every stream of a rig has these rows, as far as it has got, and so these results.
const RowBlock& rig_rows();
StreamSpec rig_spec(const std::string& name, Retention retention = {});

struct ReadBack {
  // Where they differ from the rig's, or rows or windows are repeated or left out with no word.
  Status wrong;
  RowOffset end;
  std::vector<Gap> row_gaps;
  std::vector<Gap> result_gaps;
  bool has_loss = false;  // Some rows differ from the rig's, within the stream's bound.
};

// It must go before its rig stops.
class RigWriter {
 public:
  static Result<std::unique_ptr<RigWriter>> open(StreamPtr stream, const std::string& token = "");
  ~RigWriter() { stream_->detach(*link_); }
  RigWriter(const RigWriter&) = delete;
  RigWriter& operator=(const RigWriter&) = delete;

  const Opened& opened() const { return *opened_; }
  RowOffset sent() const { return sent_; }
  const Acks& acks();
  // Why the stream has closed it, if it has.
  const Status& failure() const { return failure_; }

  void send(uint64_t rows, bool flush = false);
  // The next samples, under a lease.
  void send_shared(const std::shared_ptr<Bytes>& samples, bool flush);
  // Sends, and waits until the rows are durable and, with a flush, in a frame.
  Status write(uint64_t rows, bool flush = true);

 private:
  explicit RigWriter(StreamPtr stream) : stream_(std::move(stream)) {}

  const StreamPtr stream_;
  const std::shared_ptr<Link> link_ = std::make_shared<Link>(Link{[] {}});
  std::unique_ptr<Opened> opened_;
  RowOffset sent_;
  Acks acks_;
  Status failure_;
};

class Rig {
 public:
  static constexpr const char* kFolder = "/data";

  explicit Rig(std::shared_ptr<FakeDisk> on = std::make_shared<FakeDisk>());

  // From the next start.
  void use_jetstream();
  // What the stream's frames take in the store.
  uint64_t frame_bytes(const std::string& name);
  // Stops one that is running, with no drain.
  Status start();
  void stop() { node_.reset(); }
  Status drain_and_stop();

  Registry& registry() { return node_->registry(); }
  Alerts& alerts() { return node_->alerts(); }
  StreamPtr stream(const std::string& name) { return value_of(registry().find(name)); }
  StreamInfo info(const std::string& name) { return stream(name)->info(); }
  // Creates the stream if need be.
  std::unique_ptr<RigWriter> writer(const std::string& name, Retention retention = {});
  // Through the Read and Subscribe calls. `on_rows` runs after each reply of the first.
  ReadBack read_back(const std::string& name, const std::function<void()>& on_rows = {});
  LocalStoreOptions store_options() const { return {.folder = kFolder, .files = disk}; }
  std::string metrics_text();

  std::shared_ptr<FakeDisk> disk;
  Config config;
  Surroundings surroundings;
  uint64_t segment_bytes = 4096;
  uint64_t reserve_bytes = 0;
  uint64_t most_recomputed_bytes = UINT64_MAX;
  size_t most_framed_streams = 256;
  // Added to the store's clocks.
  std::atomic<Duration> wall_shift{};
  std::atomic<Duration> steady_shift{};

 private:
  Metrics metrics_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Node> node_;
};

}  // namespace hartley::testing
