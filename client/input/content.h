// The bytes that the readers of all formats work on. Memory use does not grow with their size.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/base/large_file.h"

namespace discern {

struct Content {
  std::shared_ptr<const MappedFile> file;
  // A part of `file`.
  std::string_view bytes;
  // Whether a size limit ended `bytes`, so that its last line or value may be incomplete.
  bool is_partial = false;
};

// Builds a Content in a scratch file.
class ContentWriter {
 public:
  // Bytes after the first `max_bytes` are discarded.
  static absl::StatusOr<ContentWriter> Create(uint64_t max_bytes = UINT64_MAX);

  // A write error is kept, and Finish returns it.
  void Append(std::string_view bytes);
  // The number of bytes appended so far.
  uint64_t size() const { return size_; }
  // Whether further calls of Append have no effect.
  bool is_closed() const { return size_ > max_bytes_ || !status_.ok(); }

  absl::StatusOr<Content> Finish();

 private:
  ContentWriter(ScratchFile file, uint64_t max_bytes) : file_(std::move(file)), max_bytes_(max_bytes) {}
  void Flush();

  ScratchFile file_;
  uint64_t max_bytes_;
  uint64_t size_ = 0;
  std::string buffer_;
  absl::Status status_;
};

// Maps all of a regular file, or copies up to `max_pipe_bytes` of a pipe or device.
absl::StatusOr<Content> OpenContent(const std::filesystem::path& path, uint64_t max_pipe_bytes);

// Converts UTF-16 or UTF-32 to UTF-8, and removes the byte order mark. Returns `content` itself if it is not
// a byte order mark followed by valid text in that encoding.
absl::StatusOr<Content> DecodeText(const Content& content);

}  // namespace discern
