#pragma once

#include <span>
#include <vector>

#include "client/kinds/kind.h"

namespace discern {

// Returns a section with the accuracy by round of each audit among `trials`, and one with the avalanche
// matrices of the first audit.
std::vector<PlotSection> MakeAuditSections(std::span<const PlottedTrial> trials);

}  // namespace discern
