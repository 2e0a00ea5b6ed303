#include "worker/agent/upload_cache.h"

#include <algorithm>

#include "common/base/status.h"

namespace discern {
namespace {

constexpr int64_t kMaxCacheBytes = int64_t{8} << 30;
constexpr size_t kMaxCacheFiles = 64;

}  // namespace

absl::StatusOr<std::shared_ptr<const ScratchFile>> UploadCache::Get(
    const v1::Artifact& upload,
    absl::FunctionRef<absl::StatusOr<ScratchFile>(const std::filesystem::path& directory)> fetch) {
  {
    const MutexLock lock(mutex_);
    const auto found = std::ranges::find(entries_, upload.sha256(),
                                         [](const Entry& entry) { return entry.upload.sha256(); });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return found->file;
    }
    // Evicts the least recently used entries, so that the cache is within its limits with `upload` added.
    int64_t total_bytes = upload.size_bytes();
    size_t file_count = 0;
    entries_.remove_if([&](const Entry& entry) {
      return (total_bytes += entry.upload.size_bytes()) > kMaxCacheBytes || ++file_count >= kMaxCacheFiles;
    });
  }
  // The lock is not held during the download: another slot's lease could expire while it waited.
  ASSIGN_OR_RETURN(ScratchFile file, fetch(directory_));
  const MutexLock lock(mutex_);
  return entries_.emplace_front(upload, std::make_shared<const ScratchFile>(std::move(file))).file;
}

}  // namespace discern
