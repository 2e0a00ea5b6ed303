// Classical differential distinguishers, which show how much of a network's accuracy simple statistics
// explain.
#pragma once

#include "common/data/sample_source.h"
#include "discern/v1/result.pb.h"

namespace discern {

// Fits two distinguishers to the first training samples of the differential `source`, and scores them on its
// first `test_samples` test samples. Both read only the XOR of a ciphertext pair: one weighs its biased bits,
// and the other looks it up in a table. They are fitted to as many samples as the network was,
// `training_samples`, or to 10 x `test_samples` if that is more, within fixed limits.
v1::Baselines MeasureBaselines(const SampleSource& source, uint64_t training_samples, uint32_t test_samples);

}  // namespace discern
