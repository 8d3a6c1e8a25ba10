#include "daemon/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "kernels/core/text.h"

namespace hartley::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("hartley", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

spdlog::level::level_enum level_of(Level level) {
  if (level == Level::kOff) return spdlog::level::off;
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

void set_level(Level least) { logger().set_level(level_of(least)); }

void write(Level level, std::string_view message) {
  if (logger().should_log(level_of(level)))
    logger().log(level_of(level), spdlog::string_view_t(printable(message)));
}

}  // namespace hartley::log
