// Stands in for nvCOMP in a build without its headers.
#include "nvcomp_peer.h"

namespace hartley::bench {

Result<Figure> run_nvcomp(const Signal& /*signal*/, size_t /*total_bytes*/, NvcompCodec /*codec*/) {
  return Status(Code::kUnsupported,
                "this build has no nvCOMP; set NVCOMP_ROOT to where version 5 is installed");
}

}  // namespace hartley::bench
