// Writes a sensor that gets stuck, and prints its entropy. Usage: hartley_example [SERVER]
#include <cmath>
#include <iostream>

#include "hartley/client.h"

hartley::Status record(const hartley::Client& client) {
  auto writer =
      client.open_writer({.description = {.name = "example/cpp",
                                          .type = hartley::SampleType::kI16,
                                          .channels = {{.name = "x", .unit = "g", .gain = 0.001}},
                                          .clock = {hartley::Clock::Kind::kRate, {1000}, true}},
                          .measures = {.specs = {"shannon:bins=64"}, .window = "1s"}});
  if (!writer.ok()) return writer.status();
  for (int second = 0; second < 4; ++second) {
    std::vector<int16_t> samples(1000);
    for (size_t i = 0; i < samples.size() && second < 3; ++i)
      samples[i] = static_cast<int16_t>(900 * std::sin(0.1 * static_cast<double>(i)));
    const hartley::ByteView bytes(reinterpret_cast<const uint8_t*>(samples.data()),
                                  samples.size() * sizeof(int16_t));
    if (hartley::Status written = (*writer)->write(bytes); !written.ok()) return written;
  }
  return (*writer)->sync();
}

hartley::Status print(const hartley::Results& results) {
  for (uint32_t k = 0; k < results.block.windows; ++k)
    std::cout << "row " << results.block.start_of(k).value << ": " << results.block.values[k]
              << " bits\n";
  return {};
}

int main(int argc, char** argv) {
  const hartley::Client client({.servers = {argc > 1 ? argv[1] : "127.0.0.1:7420"}});
  hartley::Status status = record(client);
  if (status.ok())
    status = client.subscribe("example/cpp", {.stop_when_caught_up = true}, {.on_results = print});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
