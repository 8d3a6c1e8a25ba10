// Clang 18 and later mangle this function's name in another way than the GCC that built libfmt.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

template void fmt::detail::vformat_to(fmt::detail::buffer<char>&, fmt::string_view,
                                      fmt::basic_format_args<fmt::format_context>,
                                      fmt::detail::locale_ref);
