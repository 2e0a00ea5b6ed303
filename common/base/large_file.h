// Files that may be larger than memory.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "common/base/file.h"

namespace discern {

// A read-only memory mapping of a file, whose pages are read from disk on first access. Thread-safe.
class MappedFile {
 public:
  static absl::StatusOr<std::shared_ptr<const MappedFile>> Open(const std::filesystem::path& path);

  // Takes ownership of `mapping`, which is empty or comes from mmap().
  explicit MappedFile(std::string_view mapping) : bytes_(mapping) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  // Removes the mapped pages from this process's resident set. bytes() stays valid.
  void ReleasePages() const;

 private:
  const std::string_view bytes_;
};

// A sequential scan of a MappedFile calls ReleasePages at this interval, to bound its resident memory.
inline constexpr uint64_t kBytesBetweenReleases = uint64_t{1} << 26;

// An unlinked temporary file, which the kernel frees when the process exits, even after a crash.
class ScratchFile {
 public:
  // An empty `directory` selects $TMPDIR, or else /var/tmp, which unlike /tmp is rarely a tmpfs.
  static absl::StatusOr<ScratchFile> Create(std::filesystem::path directory = {});
  // Uses memfd_create(), which needs no writable directory.
  static absl::StatusOr<ScratchFile> CreateInMemory();

  absl::Status Append(std::string_view bytes) { return WriteAll(file_, bytes, directory_); }
  // A path under /proc by which this process and its children can open the file while this object exists.
  std::filesystem::path path() const;

 private:
  ScratchFile(std::filesystem::path directory, UniqueFd file)
      : directory_(std::move(directory)), file_(std::move(file)) {}

  std::filesystem::path directory_;
  UniqueFd file_;
};

}  // namespace discern
