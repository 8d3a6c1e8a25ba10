#include "daemon/executor.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>

namespace hartley {

namespace asio = boost::asio;

struct Executor::State {
  asio::io_context context;
  asio::executor_work_guard<asio::io_context::executor_type> busy{context.get_executor()};
  std::vector<std::thread> threads;
};

Executor::Executor(unsigned threads, const char* name) : state_(std::make_unique<State>()) {
  for (unsigned i = 0; i < threads; ++i) {
    pthread_setname_np(
        state_->threads.emplace_back([this] { state_->context.run(); }).native_handle(), name);
  }
}

Executor::~Executor() { stop(); }

void Executor::post(Task task) { asio::post(state_->context, std::move(task)); }

void Executor::stop() {
  state_->context.stop();
  for (std::thread& thread : std::exchange(state_->threads, {})) thread.join();
}

struct Executor::Timer::State {
  asio::steady_timer timer;
};

Executor::Timer::Timer(Executor& executor)
    : state_(new State{asio::steady_timer(executor.state_->context)}) {}

Executor::Timer::~Timer() = default;

void Executor::Timer::set(Instant when, Task task) {
  state_->timer.expires_at(when);
  state_->timer.async_wait([task = std::move(task)](const boost::system::error_code& cancelled) {
    if (!cancelled) task();
  });
}

}  // namespace hartley
