// What a load showed, for people or for programs.
#pragma once

#include "cli/printing.h"
#include "load/load.h"

namespace hartley::cli {

// With a word on the standard error about any figure that could mislead.
void print_report(Style style, const LoadOptions& load, const LoadReport& report);

}  // namespace hartley::cli
