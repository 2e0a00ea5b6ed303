#pragma once

#include <span>

#include "discern/v1/resources.pb.h"

namespace discern {

// For output that is published. In every string of `experiments`, replaces the absolute path of each uploaded
// file with its file name, and as many parent directories as are needed to tell it from the other files.
void RedactAbsolutePaths(std::span<v1::Experiment> experiments);

}  // namespace discern
