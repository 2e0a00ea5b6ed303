#include "common/base/large_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"

namespace discern {

absl::StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const UniqueFd file, UniqueFd::Open(path, O_RDONLY));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size == 0) return std::make_shared<const MappedFile>("");
  const void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) return absl::ErrnoToStatus(errno, path.string());
  return std::make_shared<const MappedFile>(std::string_view(static_cast<const char*>(data), size));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::ReleasePages() const {
  if (!bytes_.empty()) madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

absl::StatusOr<ScratchFile> ScratchFile::Create(std::filesystem::path directory) {
  const char* tmpdir = std::getenv("TMPDIR");
  if (directory.empty()) directory = tmpdir != nullptr && tmpdir[0] != '\0' ? tmpdir : "/var/tmp";
  // Network file systems do not support O_TMPFILE, so create a named file and unlink it.
  std::string path = directory / "discern-XXXXXX";
  UniqueFd file(mkostemp(path.data(), O_CLOEXEC));
  if (file.get() < 0)
    return absl::ErrnoToStatus(errno, "cannot create a scratch file in " + directory.string());
  unlink(path.c_str());
  return ScratchFile(std::move(directory), std::move(file));
}

absl::StatusOr<ScratchFile> ScratchFile::CreateInMemory() {
  UniqueFd file(memfd_create("discern", MFD_CLOEXEC));
  if (file.get() < 0) return absl::ErrnoToStatus(errno, "memfd_create");
  return ScratchFile("memfd", std::move(file));
}

std::filesystem::path ScratchFile::path() const {
  return absl::StrCat("/proc/", getpid(), "/fd/", file_.get());
}

}  // namespace discern
