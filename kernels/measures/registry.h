#pragma once

// Every measure, by name. Each has a namespace of that name with parse() and variants() in its CPU
// file, and launch() in its CUDA file.
#define HARTLEY_MEASURES(X) X(shannon)
