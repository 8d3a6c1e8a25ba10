#include <sys/resource.h>

#include <csignal>

#include "cli/command.h"
#include "daemon/daemon.h"

namespace hartley::cli {
namespace {

struct Serve {
  ConfigSources sources;

  Status run() {
    std::erase_if(sources.flags, [](const auto& flag) { return flag.second.empty(); });
    if (const char* file = std::getenv("HARTLEY_CONFIG"); file != nullptr && sources.file.empty())
      sources.file = file;
    HARTLEY_ASSIGN(Config config, load_config(sources));

    // Blocked before any thread starts, so that they all leave these to sigwait().
    sigset_t stops;
    sigemptyset(&stops);
    for (const int stop : {SIGTERM, SIGINT}) sigaddset(&stops, stop);
    pthread_sigmask(SIG_BLOCK, &stops, nullptr);
    for (const int ignored : {SIGPIPE, SIGXFSZ, SIGHUP}) std::signal(ignored, SIG_IGN);
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }

    HARTLEY_ASSIGN(std::unique_ptr<Daemon> daemon, Daemon::start(std::move(config)));
    int received = 0;
    sigwait(&stops, &received);
    log::info("draining, on {}", received == SIGTERM ? "SIGTERM" : "SIGINT");
    // A second signal ends the process at once. Durable rows are safe either way.
    pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
    HARTLEY_TRY(daemon->drain());
    daemon.reset();
    log::info("stopped");
    return {};
  }
};

}  // namespace

void add_serve(Command& root) {
  Command command =
      root.add("serve", "Run the daemon", "hartley serve --data-dir /var/lib/hartley");
  ConfigSources& sources = command.runs<Serve>().sources;
  command.option("--config", "FILE", sources.file, "A YAML file (default: HARTLEY_CONFIG)");
  command.option("--listen", "ADDR", sources.flags["listen"],
                 "For gRPC: HOST:PORT or unix:PATH (default 127.0.0.1:7420)");
  command.option("--http", "ADDR", sources.flags["http"],
                 "For /metrics, /healthz and /readyz (default 127.0.0.1:7421)");
  command.option("--data-dir", "DIR", sources.flags["data_dir"],
                 "Where streams are kept (default hartley-data)");
  command.option("--device", "DEVICE", sources.flags["device"], "auto (the default), cpu or gpu");
}

}  // namespace hartley::cli
