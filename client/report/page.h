#pragma once

#include <span>
#include <string>

#include "client/kinds/kind.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns a report as one self-contained HTML document. `experiments` must not be empty, and `trials` are
// from SelectPlottedTrials.
std::string RenderReportPage(std::span<const v1::Experiment> experiments,
                             std::span<const PlottedTrial> trials);

// The style sheet, three scripts in execution order, and the libraries' licences. The build generates this
// function from the files that client/CMakeLists.txt lists.
std::span<const char* const> ListPageAssets();

}  // namespace discern
