#include "daemon/rpc/credentials.h"

#include <grpc/grpc_security.h>

namespace hartley {
namespace {

// gRPC's C++ API reloads only by watching files, and takes whatever it finds there. Its C API asks
// before each handshake.
class ReloadingCredentials final : public grpc::ServerCredentials {
 public:
  explicit ReloadingCredentials(const Gate& gate) : gate_(gate) {}

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {}

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    grpc_server_credentials* credentials = grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            gate_.tls()->is_mutual() ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                     : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            fetch, this));
    const int port = grpc_server_add_http2_port(server, address.c_str(), credentials);
    grpc_server_credentials_release(credentials);
    return port;
  }

  static grpc_ssl_certificate_config_reload_status fetch(
      void* self, grpc_ssl_server_certificate_config** config) {
    auto& own = *static_cast<ReloadingCredentials*>(self);
    const std::lock_guard lock(own.mutex_);
    const std::shared_ptr<const Tls> tls = own.gate_.tls();
    if (std::exchange(own.given_, tls) == tls) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    const grpc_ssl_pem_key_cert_pair pair{tls->key.c_str(), tls->certificate.c_str()};
    // gRPC asserts that there are authorities, even where it will ask no client for a certificate.
    const std::string& authorities = tls->is_mutual() ? tls->client_ca : tls->certificate;
    *config = grpc_ssl_server_certificate_config_create(authorities.c_str(), &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
  }

  const Gate& gate_;
  std::mutex mutex_;
  std::shared_ptr<const Tls> given_;  // Guarded by mutex_.
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> credentials_of(const Gate& gate) {
  return gate.tls() ? std::make_shared<ReloadingCredentials>(gate)
                    : grpc::InsecureServerCredentials();
}

}  // namespace hartley
