#include "client/output/npz_writer.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "client/output/files.h"
#include "common/base/npy.h"

namespace discern {
namespace {

constexpr uint64_t kRowsPerFill = 2048;

// Streams one array to libzip as a .npy file.
class NpySource {
 public:
  explicit NpySource(const LazyArray& array)
      : array_(array),
        row_bytes_(std::reduce(array.shape.begin() + 1, array.shape.end(),
                               uint64_t{array.is_float64 ? sizeof(double) : 1}, std::multiplies())),
        buffer_(FormatNpyHeader(array.is_float64 ? "<f8" : "|u1", array.shape)),
        file_size_(buffer_.size() + array.shape[0] * row_bytes_) {}

  // A zip_source_callback. `source` is an NpySource.
  static zip_int64_t HandleCommand(void* source, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    NpySource& self = *static_cast<NpySource*>(source);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_READ:
        return self.Read(data, length);
      case ZIP_SOURCE_STAT:
        zip_stat_init(static_cast<zip_stat_t*>(data));
        static_cast<zip_stat_t*>(data)->size = self.file_size_;
        static_cast<zip_stat_t*>(data)->valid = ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      default:
        return 0;
    }
  }

 private:
  zip_int64_t Read(void* data, size_t length) {
    if (buffer_offset_ == buffer_.size()) {
      const uint64_t end = std::min(next_row_ + kRowsPerFill, array_.shape[0]);
      buffer_.resize((end - next_row_) * row_bytes_);
      array_.fill_rows(std::exchange(next_row_, end), end, reinterpret_cast<uint8_t*>(buffer_.data()));
      buffer_offset_ = 0;
    }
    const size_t copied_bytes = buffer_.copy(static_cast<char*>(data), length, buffer_offset_);
    buffer_offset_ += copied_bytes;
    return static_cast<zip_int64_t>(copied_bytes);
  }

  const LazyArray& array_;
  const uint64_t row_bytes_;
  std::string buffer_;
  const uint64_t file_size_;
  size_t buffer_offset_ = 0;
  uint64_t next_row_ = 0;
};

}  // namespace

absl::Status WriteNpz(const std::filesystem::path& path, const std::vector<LazyArray>& arrays) {
  const auto make_error = [&](const char* reason) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", path.string(), ": ", reason));
  };
  // libzip renames a temporary file onto the path.
  ASSIGN_OR_RETURN(const std::filesystem::path target, ResolveOutputPath(path));
  std::deque<NpySource> sources;
  int error_code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(target.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &error_code), zip_discard);
  if (archive == nullptr) {
    zip_error_t error;
    zip_error_init_with_code(&error, error_code);
    absl::Status status = make_error(zip_error_strerror(&error));
    zip_error_fini(&error);
    return status;
  }
  for (const LazyArray& array : arrays) {
    zip_source_t* source =
        zip_source_function(archive.get(), NpySource::HandleCommand, &sources.emplace_back(array));
    const zip_int64_t index = zip_file_add(archive.get(), (array.name + ".npy").c_str(), source, 0);
    // A fixed date, 1 January 1980, makes equal samples give equal files.
    if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive.get(), index, 0, (1 << 5) | 1, 0) != 0) {
      return make_error(zip_strerror(archive.get()));
    }
  }
  if (zip_close(archive.get()) != 0) return make_error(zip_strerror(archive.get()));
  // zip_close has freed the archive.
  std::ignore = archive.release();
  return absl::OkStatus();
}

}  // namespace discern
