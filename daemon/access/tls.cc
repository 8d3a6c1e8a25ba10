#include "daemon/access/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "daemon/yaml.h"

namespace hartley {
namespace {

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

std::unique_ptr<BIO, decltype(&BIO_free)> reader_of(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// Without this, OpenSSL would ask on the terminal.
int no_password(char*, int, int, void*) { return -1; }

Status refusal(std::string_view key, const std::string& path, std::string_view problem) {
  ERR_clear_error();
  return error(Code::kInvalid, "{}: {} {}", key, printable(path), problem);
}

Result<std::string> read_pem(const char* key, const std::string& path) {
  Result<std::string> text = yaml::read_file(path);
  return text.ok() ? text : text.status().at(key);
}

Result<std::vector<Certificate>> parse_certificates(const char* key, const std::string& path,
                                                    const std::string& pem) {
  std::vector<Certificate> all;
  const auto reader = reader_of(pem);
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_password, nullptr))
    all.emplace_back(next, X509_free);
  if (all.empty() || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
    return refusal(key, path, "is not a list of certificates in PEM");
  ERR_clear_error();
  return all;
}

Status use_identity(const Config& config, const Tls& tls) {
  SSL_CTX* context = tls.context.get();
  HARTLEY_ASSIGN(const auto chain,
                 parse_certificates("tls.certificate", config.tls_certificate, tls.certificate));
  if (SSL_CTX_use_certificate(context, chain[0].get()) != 1)
    return refusal("tls.certificate", config.tls_certificate,
                   "has a key or a signature that is too weak");
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  if (X509_cmp_current_time(X509_get0_notAfter(chain[0].get())) < 0)
    log::warn("tls.certificate: {} has expired, and clients will refuse it",
              config.tls_certificate);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(reader_of(tls.key).get(), nullptr, no_password, nullptr),
      EVP_PKEY_free);
  if (!key)
    return refusal("tls.key", config.tls_key, "is not a private key in PEM with no password");
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1)
    return refusal("tls.key", config.tls_key, "is not the key of tls.certificate");
  return {};
}

}  // namespace

Result<std::shared_ptr<const Tls>> Tls::load(const Config& config) {
  Tls tls{.context = {SSL_CTX_new(TLS_server_method()), SSL_CTX_free}};
  SSL_CTX* context = tls.context.get();
  HARTLEY_CHECK(context != nullptr);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  HARTLEY_ASSIGN(tls.certificate, read_pem("tls.certificate", config.tls_certificate));
  HARTLEY_ASSIGN(tls.key, read_pem("tls.key", config.tls_key));
  HARTLEY_TRY(use_identity(config, tls));
  if (!config.tls_client_ca.empty()) {
    HARTLEY_ASSIGN(tls.client_ca, read_pem("tls.client_ca", config.tls_client_ca));
    HARTLEY_ASSIGN(const auto trusted,
                   parse_certificates("tls.client_ca", config.tls_client_ca, tls.client_ca));
    for (const Certificate& authority : trusted) {
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
      SSL_CTX_add_client_CA(context, authority.get());
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  }
  return std::make_shared<const Tls>(std::move(tls));
}

bool Tls::is_for_host(const std::string& name) const {
  return !name.starts_with('.') && X509_check_host(SSL_CTX_get0_certificate(context.get()),
                                                   name.c_str(), name.size(), 0, nullptr) == 1;
}

}  // namespace hartley
