// Any text is a configuration or a list of tokens, or gives an error that fits on a line.
#include "corpus.h"
#include "daemon/access/tokens.h"
#include "daemon/config.h"

using namespace hartley;

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  fuzz::write_seeds(
      fuzz::seeds_of(
          {"listen: unix:/a\nhttp: '[::1]:1'\ndevice: gpu\ninsecure: true\nmemory: {pool: 1GiB}\n",
           "engine:\n  gpus: [0, 1]\n  gpu_timeout: 1.5m\n  on_gpu_failure: exit\nmetrics: "
           "{results: ['a*']}",
           "store: {backend: none, retention: {samples: {age: 7d, size: 1TB}, events.age: none}}",
           "tls: {certificate: a, key: b, client_ca: c}\naccess: {tokens: t, hosts: [a, "
           "'*.b']}\n---\n",
           "streams:\n- &a {match: 'a/*', window: 2s, hop: 10, codec: delta+huffman,\n"
           "      measures: ['shannon:bins=8,range=0..1', std], retention: {results: {age: "
           "1h}}}\n- *a",
           "- name: a\n  token: abcdefghijklmnopq\n  read: ['*']\n  write: a/*\n  admin: []\n- "
           "name: b\n"
           "  sha256: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}),
      *count, *arguments);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text = text_of({data, size});
  const Result<Config> config = parse_config(text);
  for (const Status& status : {config.status(), parse_tokens(text).status()})
    HARTLEY_CHECK(status.ok() ||
                  (!status.message().empty() && status.message().find('\n') == std::string::npos));
  if (!config.ok()) return 0;
  HARTLEY_CHECK(parse_codec(config->resolve("a/b", {}).codec).ok());
  HARTLEY_CHECK(config->retention_of({.description = {"a/b"}}).samples.age.value_or(Duration()) >=
                Duration());
  return 0;
}
