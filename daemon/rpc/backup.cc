#include "daemon/rpc/readers.h"

namespace hartley {

Status serve_backup(const Call& call, const v1::BackupRequest&,
                    const Send<v1::BackupResponse>& send) {
  HARTLEY_TRY(call.caller.may_all(Right::kAdmin));
  log::info("a backup begins");
  v1::BackupResponse response;
  return call.services().store.back_up([&](const std::string& path, ByteView piece) {
    HARTLEY_TRY(call.check());
    HARTLEY_TRY(call.caller.may_all(Right::kAdmin));
    response.set_path(path);
    response.mutable_data()->assign(text_of(piece));
    return send(response);
  });
}

}  // namespace hartley
