// Selects the trials that a report plots, and builds its plot sections.
#pragma once

#include <span>
#include <vector>

#include "client/kinds/kind.h"
#include "client/output/chart.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// Returns up to 10 trials that have started, spread evenly over `experiments` and their grid points. They
// point into `experiments`, and the caller fills in their `metric_points`.
std::vector<PlottedTrial> SelectPlottedTrials(std::span<const v1::Experiment> experiments);

// Returns the sections that have at least one chart, in the order of the page.
std::vector<PlotSection> MakePlotSections(std::span<const v1::Experiment> experiments,
                                          std::span<const PlottedTrial> trials);

}  // namespace discern
