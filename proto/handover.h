// How a writer's buffer gets to the daemon, which gRPC cannot do: on a connection of its own to the
// same Unix socket, in one message with the buffer's descriptor.
#pragma once

#include <cstddef>
#include <string_view>

namespace hartley::handover {

// The message is this and then the ticket. Neither HTTP/2 nor TLS starts with its first byte.
constexpr std::string_view kMarker = "\xF8HTS";
constexpr size_t kTicketBytes = 16;
// The daemon answers with this, or else with why not, and closes.
constexpr std::string_view kTaken = "ok";

}  // namespace hartley::handover
