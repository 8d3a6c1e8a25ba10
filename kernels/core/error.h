// Making and passing on errors.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "hartley/types.h"

template <>
struct fmt::formatter<hartley::RowOffset> {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <typename Context>
  auto format(hartley::RowOffset offset, Context& context) const {
    return fmt::format_to(context.out(), "{}", offset.value);
  }
};

namespace hartley {

template <typename... Args>
Status error(Code code, fmt::format_string<Args...> format, Args&&... args) {
  return {code, fmt::format(format, std::forward<Args>(args)...)};
}

// The error of the system call that just failed, as "cannot <action> <path>: <cause>".
inline Status system_error(std::string_view action, std::string_view path) {
  const int number = errno;
  return error(number == ENOENT ? Code::kNotFound : Code::kIo, "cannot {} {}: {}", action, path,
               std::generic_category().message(number));
}

[[noreturn]] inline void broken_invariant(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "hartley: broken invariant at %s:%d: %s\n", file, line, condition);
  std::abort();
}

}  // namespace hartley

#define HARTLEY_CHECK(condition) \
  ((condition) ? void() : ::hartley::broken_invariant(#condition, __FILE__, __LINE__))

#define HARTLEY_JOIN_(a, b) a##b
#define HARTLEY_JOIN(a, b) HARTLEY_JOIN_(a, b)

// Returns a failed Status from the enclosing function.
#define HARTLEY_TRY(expression) HARTLEY_TRY_(HARTLEY_JOIN(status_, __COUNTER__), expression)
#define HARTLEY_TRY_(status, expression)                                      \
  do {                                                                        \
    if (::hartley::Status status = (expression); !status.ok()) return status; \
  } while (false)

// Assigns a Result's value to `target`, or returns its error from the enclosing function.
#define HARTLEY_ASSIGN(target, expression) \
  HARTLEY_ASSIGN_(HARTLEY_JOIN(result_, __COUNTER__), target, expression)
#define HARTLEY_ASSIGN_(result, target, expression) \
  auto result = (expression);                       \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
