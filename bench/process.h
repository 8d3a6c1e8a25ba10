#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "hartley/types.h"

namespace hartley::bench {

struct Exit {
  int status = 0;  // -1 if a signal ended it.
  std::string output;
};

// Runs a program from the PATH to its end, with `input` as its standard input.
Result<Exit> run_program(std::vector<std::string> command, ByteView input);

// A server in a process of its own, with a temporary working folder. Both go when this does.
class ServerProcess {
 public:
  // Waits for the line "ready: gRPC on ADDR, ..." on its standard error. `variables` are
  // NAME=VALUE.
  ServerProcess(std::vector<std::string> command, std::vector<std::string> variables = {});
  ~ServerProcess();
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;

  const std::string& address() const { return address_; }
  double resident_bytes() const;

 private:
  std::string folder_;
  pid_t pid_ = 0;
  std::string address_;
};

}  // namespace hartley::bench
