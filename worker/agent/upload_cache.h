#pragma once

#include <list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "common/base/large_file.h"
#include "common/base/mutex.h"
#include "discern/v1/resources.pb.h"

namespace discern {

// A least-recently-used cache of the uploaded files that trials read. They are scratch files, so none
// outlives the worker process. Thread-safe.
class UploadCache {
 public:
  // `directory` is as for ScratchFile::Create.
  explicit UploadCache(std::filesystem::path directory) : directory_(std::move(directory)) {}

  // Returns the file of `upload`, and calls `fetch` to download it if it is not cached. The file exists as
  // long as the returned pointer does, even after eviction.
  absl::StatusOr<std::shared_ptr<const ScratchFile>> Get(
      const v1::Artifact& upload,
      absl::FunctionRef<absl::StatusOr<ScratchFile>(const std::filesystem::path& directory)> fetch);

 private:
  struct Entry {
    v1::Artifact upload;
    std::shared_ptr<const ScratchFile> file;
  };

  const std::filesystem::path directory_;
  Mutex mutex_;
  // The most recently used entry is first.
  std::list<Entry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace discern
