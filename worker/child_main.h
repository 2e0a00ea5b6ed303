#pragma once

#include "worker/kinds/trial.h"

namespace discern {

// The body of a trial's child process. Reads a v1::Assignment from standard input, runs it, and writes
// v1::ChildMessages to kChildMessageDescriptor. All messages are length-delimited. On SIGTERM, training saves
// a checkpoint and stops.
void RunChild(const Slot& slot, int thread_count);

}  // namespace discern
