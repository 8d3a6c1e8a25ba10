#include "process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <memory>
#include <thread>

#include "harness.h"
#include "kernels/core/error.h"

namespace hartley::bench {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Result<Exit> run_program(std::vector<std::string> command, ByteView input) {
  using File = std::unique_ptr<FILE, int (*)(FILE*)>;
  const File in(std::tmpfile(), std::fclose);
  const File out(std::tmpfile(), std::fclose);
  require(in && out && std::fwrite(input.data(), 1, input.size(), in.get()) == input.size(),
          "cannot write a temporary file for " + command[0]);
  std::rewind(in.get());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  pid_t pid = 0;
  const int failure = posix_spawnp(&pid, command[0].c_str(), &actions, nullptr,
                                   pointers_to(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  int status = 0;
  if (failure != 0 || waitpid(pid, &status, 0) < 0) return system_error("run", command[0]);

  Exit exit{WIFEXITED(status) ? WEXITSTATUS(status) : -1};
  std::rewind(out.get());
  for (int c = 0; (c = std::fgetc(out.get())) != EOF;) exit.output += static_cast<char>(c);
  return exit;
}

ServerProcess::ServerProcess(std::vector<std::string> command, std::vector<std::string> variables)
    : command_(std::move(command)),
      variables_(std::move(variables)),
      folder_(std::filesystem::temp_directory_path() / "hartley-bench-XXXXXX") {
  require(mkdtemp(folder_.data()) != nullptr, "cannot create " + folder_);
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables_.emplace_back(*variable);
  start();
}

void ServerProcess::start() {
  const std::string log = folder_ + "/log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder_.c_str());
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  const int failure = posix_spawnp(&pid_, command_[0].c_str(), &actions, nullptr,
                                   pointers_to(command_).data(), pointers_to(variables_).data());
  posix_spawn_file_actions_destroy(&actions);
  require(failure == 0, "cannot run " + command_[0]);

  constexpr std::string_view kReady = "ready: gRPC on ";
  for (address_.clear(); address_.empty();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const bool alive = waitpid(pid_, nullptr, WNOHANG) == 0;
    std::ifstream file(log);
    const std::string text{std::istreambuf_iterator<char>(file), {}};
    require(alive, command_[0] + " did not start: " + text);
    const size_t line = text.find(kReady);
    const size_t end = text.find(", ", line);
    if (end == std::string::npos) continue;
    const std::string all = text.substr(line + kReady.size(), end - line - kReady.size());
    address_ = all.substr(0, all.find(','));
    last_address_ = all.substr(all.rfind(',') + 1);
  }
}

double ServerProcess::restart(int signal) {
  kill(pid_, signal);
  waitpid(pid_, nullptr, 0);
  return seconds_of([this] { start(); });
}

ServerProcess::~ServerProcess() {
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
  if (last_address_.starts_with("unix:")) std::filesystem::remove(last_address_.substr(5), ignored);
}

double ServerProcess::status_bytes(std::string_view field) const {
  std::ifstream status("/proc/" + std::to_string(pid_) + "/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

double ServerProcess::cpu_seconds() const {
  clockid_t clock = 0;
  timespec used{};
  require(clock_getcpuclockid(pid_, &clock) == 0 && clock_gettime(clock, &used) == 0,
          "the server has gone");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace hartley::bench
