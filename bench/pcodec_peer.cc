#include "pcodec_peer.h"

#include <filesystem>
#include <sstream>

#include "kernels/core/error.h"
#include "kernels/core/text.h"
#include "one_core.h"
#include "process.h"

namespace hartley::bench {
namespace {

constexpr int kModuleMissing = 3;

Result<std::string> find_script(const Setup& setup) {
  if (!setup.pcodec_script.empty()) return setup.pcodec_script;
  namespace fs = std::filesystem;
  for (fs::path folder : {fs::path(setup.self).parent_path(), fs::current_path()}) {
    for (; folder.has_relative_path(); folder = folder.parent_path()) {
      if (const fs::path script = folder / "bench/pcodec_peer.py"; fs::exists(script))
        return script.string();
    }
  }
  return error(Code::kNotFound, "bench/pcodec_peer.py was not found; give --pcodec-script");
}

}  // namespace

Result<Figure> run_pcodec(const Setup& setup, const Signal& signal, double seconds) {
  HARTLEY_ASSIGN(const std::string script, find_script(setup));
  HARTLEY_ASSIGN(const Exit exit,
                 run_program({setup.python, script, std::string(name_of(signal.description.type)),
                              std::to_string(signal.description.channel_count()),
                              std::to_string(seconds), std::to_string(kWalkBytes)},
                             signal.samples));
  if (exit.status == kModuleMissing) return error(Code::kNotFound, "{}", trim(exit.output));
  double size = 0;
  double encoding = 0;
  double decoding = 0;
  std::istringstream(exit.output) >> size >> encoding >> decoding;
  require(exit.status == 0 && decoding > 0, "pcodec failed on " + signal.name);
  const auto raw = static_cast<double>(signal.samples.size());
  return Figure{raw, raw / size, raw / encoding, raw / decoding};
}

}  // namespace hartley::bench
