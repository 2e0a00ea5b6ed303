// Uploaded data files. A spec describes what the client read from each file, which suffices to validate the
// spec. Only a process that generates samples opens the content.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "discern/v1/spec.pb.h"

namespace discern {

inline constexpr int64_t kMaxDataBytes = int64_t{16} << 30;
inline constexpr int kMaxUploads = 100;
inline constexpr uint32_t kMaxSampleBits = 1 << 16;

// A field of a spec that names a data file.
struct FileReference {
  // Points into the spec.
  const v1::DataFile* file;
  v1::Upload::Use use;
  std::string field_path;
};

// Returns the `file` of the section at `section_path`, or an empty list if it has none.
template <class Section>
std::vector<FileReference> ListSectionFiles(const Section& section, v1::Upload::Use use,
                                            const std::string& section_path) {
  if (!section.has_file()) return {};
  return {{&section.file(), use, section_path + ".file"}};
}

// Returns the entry of `spec.uploads` for `file` and `use`, or null if there is none.
const v1::Upload* FindUpload(const v1::Spec& spec, const v1::DataFile& file, v1::Upload::Use use);

// Validates each entry of `spec.uploads`, and checks that each of `files` has one.
absl::Status CheckUploads(const v1::Spec& spec, std::span<const FileReference> files);

// Returns the size in bytes of the content of a valid `upload`.
uint64_t GetUploadSize(const v1::Upload& upload);

// Returns a sentence such as "The file ring.bin was read as symbols: 1,000,000 symbols of 1 bit.", followed
// by `upload.note`.
std::string DescribeUpload(const v1::Upload& upload);

}  // namespace discern
