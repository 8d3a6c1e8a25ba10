#include "cli/command.h"
#include "daemon/rpc/tuning.h"
#include "engine/engine.h"

int main(int argc, char** argv) {
  using namespace hartley::cli;
  hartley::tune_allocator();
  hartley::tune_grpc();
  try {
    return Command::main(argc, argv, [](Command& root) {
      for (const auto add :
           {add_serve,       add_demo,       add_push,        add_pull,      add_watch,
            add_query,       add_alerts,     add_annotations, add_streams,   add_holds,
            add_backup,      add_bench,      add_measure,     add_histogram, add_distance,
            add_compress,    add_decompress, add_inspect,     add_explore,   add_check,
            add_completions, add_man}) {
        add(root);
      }
    });
  } catch (const std::bad_alloc&) {
    std::fputs("hartley: out of memory\n", stderr);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "hartley: %s\n", failure.what());
  }
  return 1;
}
