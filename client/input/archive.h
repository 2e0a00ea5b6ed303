// Compressed files and archives, through libarchive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/input/content.h"

namespace discern {

// How much output a file may expand to.
struct ExpansionLimit {
  // With `max_bytes`, the output is cut there. Without it, output past the default limit for a file of
  // `file_size` bytes is an error.
  ExpansionLimit(uint64_t file_size, std::optional<uint64_t> max_bytes);

  uint64_t bytes;
  bool is_error;
};

// Undoes gzip, bzip2, xz, Zstandard and LZ4, and returns any other content as it is. DATA_LOSS means that
// nothing but the signature is valid.
absl::StatusOr<Content> Decompress(const Content& content, ExpansionLimit limit);

// Whether the content is a zip, 7z or tar archive.
bool IsArchive(const Content& content);

// The names of an archive's regular files, but for the metadata files that macOS adds.
absl::StatusOr<std::vector<std::string>> ListMembers(const Content& content);

absl::StatusOr<Content> ExtractMember(const Content& content, std::string_view name, ExpansionLimit limit);

}  // namespace discern
