#include "daemon/rpc/reflection.h"

#include <grpc/grpc.h>
#include <grpcpp/support/server_interceptor.h>

#include "daemon/rpc/call_status.h"

namespace hartley {
namespace {

using grpc::experimental::Interceptor;
using grpc::experimental::ServerInterceptorFactoryInterface;

constexpr int kMostCalls = 16;

// It lives as long as its call.
class Seat final : public Interceptor {
 public:
  explicit Seat(std::atomic<int>& taken) : taken_(taken), number_(++taken) {}
  ~Seat() override { --taken_; }
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;

  int number() const { return number_; }
  void Intercept(grpc::experimental::InterceptorBatchMethods* methods) override {
    if (methods->QueryInterceptionHookPoint(
            grpc::experimental::InterceptionHookPoints::POST_RECV_INITIAL_METADATA))
      admit();
    methods->Proceed();
  }

  std::function<void()> admit;

 private:
  std::atomic<int>& taken_;
  const int number_;
};

class Guard final : public ServerInterceptorFactoryInterface {
 public:
  explicit Guard(const Gate& gate) : gate_(gate) {}

  Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* call) override {
    if (!std::string_view(call->method()).starts_with("/grpc.reflection.")) return nullptr;
    auto seat = std::make_unique<Seat>(taken_);
    seat->admit = [this, context = call->server_context(), number = seat->number()] {
      const auto refuse = [&](grpc_status_code code, const std::string& cause) {
        grpc_call_cancel_with_status(context->c_call(), code, cause.c_str(), nullptr);
      };
      if (const Status known = caller_of(*context, gate_).check(); !known.ok())
        return refuse(GRPC_STATUS_UNAUTHENTICATED, known.message());
      if (number > kMostCalls) {
        refuse(GRPC_STATUS_RESOURCE_EXHAUSTED,
               fmt::format("{} calls of reflection are open already", kMostCalls));
      }
    };
    return seat.release();
  }

 private:
  const Gate& gate_;
  std::atomic<int> taken_ = 0;
};

}  // namespace

void guard_reflection(grpc::ServerBuilder& builder, const Gate& gate) {
  std::vector<std::unique_ptr<ServerInterceptorFactoryInterface>> guards;
  guards.push_back(std::make_unique<Guard>(gate));
  builder.experimental().SetInterceptorCreators(std::move(guards));
}

}  // namespace hartley
