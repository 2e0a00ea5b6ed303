// The samples of a classification experiment: the rows of an uploaded labelled file.
#pragma once

#include <memory>

#include "common/data/circuit_source.h"
#include "common/data/trial_resources.h"
#include "discern/v1/spec.pb.h"

namespace discern {

// `spec.classification.file` must have an entry in `spec.uploads`.
const v1::Upload& GetLabelledUpload(const v1::Spec& spec);

// False if `training.epochs` is 0, in which case `spec` only tests a saved model.
bool HasTraining(const v1::Spec& spec);

// Returns the number of rows that are left after the test and validation rows of `spec.evaluation`.
uint64_t CountTrainingRows(const v1::Spec& spec);

// Implements Kind::get_shape.
SampleShape GetClassificationShape(const v1::Spec& spec);

// Implements Kind::make_source.
std::unique_ptr<CircuitSource> MakeClassificationSource(const v1::Spec& spec,
                                                        const TrialResources& resources);

}  // namespace discern
