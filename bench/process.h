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
  // Waits for the line "ready: gRPC on ADDR[,ADDR], ..." on its standard error. `variables` are
  // NAME=VALUE.
  ServerProcess(std::vector<std::string> command, std::vector<std::string> variables = {});
  ~ServerProcess();
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;

  const std::string& address() const { return address_; }
  const std::string& last_address() const { return last_address_; }
  const std::string& folder() const { return folder_; }
  double resident_bytes() const { return status_bytes("VmRSS:"); }
  double peak_resident_bytes() const { return status_bytes("VmHWM:"); }
  double cpu_seconds() const;
  // Ends it with the signal and starts it again. Gives the seconds from its end until it is ready.
  double restart(int signal);

 private:
  void start();
  double status_bytes(std::string_view field) const;

  std::vector<std::string> command_;
  std::vector<std::string> variables_;
  std::string folder_;
  pid_t pid_ = 0;
  std::string address_;
  std::string last_address_;
};

}  // namespace hartley::bench
