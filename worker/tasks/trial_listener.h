#pragma once

#include <cstdint>
#include <string>

#include "worker/training/trainer.h"

namespace discern {

// Receives everything that a trial reports before its result. It is called on the trial's thread.
class TrialListener : public TrainingListener {
 public:
  virtual void OnLog(const std::string& /*line*/) {}
  // Called before training with the number of steps that the checkpoint already has, or 0. See
  // v1::Report::first_step.
  virtual void OnFirstStep(uint64_t /*step*/) {}
  // Receives an output file, such as the weights.
  virtual void OnFile(const std::string& /*name*/, const std::string& /*content*/) {}
};

}  // namespace discern
