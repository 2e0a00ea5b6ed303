#pragma once

#include <filesystem>

#include "common/data/trial_resources.h"
#include "discern/v1/local.pb.h"
#include "worker/runtime/backend.h"
#include "worker/runtime/memory.h"
#include "worker/tasks/trial_listener.h"

namespace discern {

// The part of a worker that one trial may use.
struct Slot {
  Backend backend;
  MemoryLimits memory = {.host_bytes = UINT64_MAX};
  std::filesystem::path plugin_directory = {};
};

// The inputs of WorkerKind::run, which stay valid until it returns.
struct TrialContext {
  const v1::Assignment& assignment;
  // The assignment's spec, resolved by this worker.
  const v1::Spec& spec;
  // The plug-ins and uploads of `spec`, which include those of its ancestors.
  const TrialResources& resources;
  const Slot& slot;
  TrialListener& listener;
};

}  // namespace discern
