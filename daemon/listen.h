#pragma once

#include "hartley/status.h"

namespace hartley {

// gRPC does not say why it cannot listen. It also takes over a Unix socket that is in use, and is
// content with one of a name's several addresses. `flag` is the option that chooses another
// address.
Status check_address_free(const std::string& address, std::string_view flag);

}  // namespace hartley
