#pragma once

#include <string_view>

#include "absl/log/check.h"
#include "common/base/large_file.h"
#include "discern/v1/local.pb.h"

namespace discern {

// Writes `checkpoint` to a file and, unless it is empty, sets `assignment.checkpoint_path` to it. The path is
// valid until the returned file is destroyed.
inline ScratchFile AttachCheckpoint(std::string_view checkpoint, v1::Assignment& assignment) {
  ScratchFile file = ScratchFile::CreateInMemory().value();
  CHECK_OK(file.Append(checkpoint));
  if (!checkpoint.empty()) assignment.set_checkpoint_path(file.path());
  return file;
}

}  // namespace discern
