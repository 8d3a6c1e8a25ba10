// A web page can make its visitor's browser call a private address, by that address or by a name
// of its own that it points there. These checks turn such requests away.
#pragma once

#include "daemon/access/tls.h"

namespace hartley {

// The headers' values, each empty if it is absent. `tls` is null without it.
Status check_host_and_origin(std::string_view host, std::string_view origin, const Config& config,
                             const Tls* tls);

}  // namespace hartley
