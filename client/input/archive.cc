#include "client/input/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/data/uploads.h"

namespace discern {
namespace {

// Random bits stored as 64-bit integers or as JSON records compress by a factor of less than 200.
constexpr uint64_t kMaxExpansionRatio = 200;
constexpr uint64_t kMinExpansionLimit = uint64_t{1} << 28;
constexpr size_t kMaxMemberCount = 1000;
constexpr size_t kTarMagicOffset = 257;

using ArchiveReader = std::unique_ptr<archive, decltype(&archive_read_free)>;

absl::Status GetArchiveError(const ArchiveReader& reader,
                             absl::StatusCode code = absl::StatusCode::kInvalidArgument) {
  return {code, absl::StrCat("is truncated or corrupt: ",
                             EscapeControlCharacters(
                                 absl::NullSafeStringView(archive_error_string(reader.get())), 200))};
}

// Reads the data of the current entry.
absl::StatusOr<Content> ReadEntry(const ArchiveReader& reader, const Content& source, ExpansionLimit limit) {
  ASSIGN_OR_RETURN(ContentWriter writer, ContentWriter::Create(limit.bytes));
  std::string buffer(1 << 20, '\0');
  la_ssize_t size = 0;
  while (!writer.is_closed() && (size = archive_read_data(reader.get(), buffer.data(), buffer.size())) > 0) {
    writer.Append({buffer.data(), static_cast<size_t>(size)});
    source.file->ReleasePages();
  }
  if (size < 0 && !source.is_partial) return GetArchiveError(reader);
  ASSIGN_OR_RETURN(Content content, writer.Finish());
  if (content.is_partial && limit.is_error)
    return absl::InvalidArgumentError(absl::StrCat("expands to more than ", FormatWithSeparators(limit.bytes),
                                                   " bytes, the limit for its size; give --max-bytes"));
  content.is_partial |= source.is_partial;
  return content;
}

// libarchive skips gzip's trailer, which has the CRC-32 and the size modulo 2^32 of the last member (RFC
// 1952).
bool HasValidGzipTrailer(std::string_view compressed, const Content& content) {
  std::array<uint32_t, 2> trailer = {};
  compressed.copy(reinterpret_cast<char*>(trailer.data()), sizeof(trailer),
                  compressed.size() - sizeof(trailer));
  const auto [checksum, size] = trailer;
  const std::string_view bytes = content.bytes;
  if (size > bytes.size()) return false;
  boost::crc_32_type crc;
  for (size_t offset = bytes.size() - size; offset < bytes.size(); offset += kBytesBetweenReleases) {
    crc.process_bytes(&bytes[offset], std::min(kBytesBetweenReleases, bytes.size() - offset));
    content.file->ReleasePages();
  }
  return crc.checksum() == checksum;
}

absl::StatusOr<ArchiveReader> OpenArchive(const Content& content) {
  ArchiveReader reader(archive_read_new(), archive_read_free);
  // The seekable reader takes the sizes from the central directory, which a truncated file lacks.
  archive_read_support_format_zip_seekable(reader.get());
  archive_read_support_format_7zip(reader.get());
  archive_read_support_format_tar(reader.get());
  if (archive_read_open_memory(reader.get(), content.bytes.data(), content.bytes.size()) != ARCHIVE_OK)
    return GetArchiveError(reader);
  return reader;
}

// Advances to the next member of ListMembers. Returns its name, or nullopt at the end.
absl::StatusOr<std::optional<std::string>> ReadNextMember(const ArchiveReader& reader) {
  while (true) {
    archive_entry* entry = nullptr;
    const int result = archive_read_next_header(reader.get(), &entry);
    if (result == ARCHIVE_EOF) return std::nullopt;
    // ARCHIVE_WARN reports a name that the locale cannot represent.
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return GetArchiveError(reader);
    std::string name(absl::NullSafeStringView(archive_entry_pathname(entry)));
    if (archive_entry_filetype(entry) == AE_IFREG && !name.starts_with("._") && !name.contains("/._"))
      return name;
  }
}

}  // namespace

ExpansionLimit::ExpansionLimit(uint64_t file_size, std::optional<uint64_t> max_bytes)
    : bytes(std::min<uint64_t>(
          max_bytes.value_or(std::max(kMinExpansionLimit, kMaxExpansionRatio * file_size)), kMaxDataBytes)),
      is_error(bytes != max_bytes) {}

absl::StatusOr<Content> Decompress(const Content& content, ExpansionLimit limit) {
  if (content.bytes.empty()) return content;
  const ArchiveReader reader(archive_read_new(), archive_read_free);
  // Not the filters with a short signature (compress, LZMA), which random data would often match.
  for (const auto add_filter :
       {archive_read_support_filter_gzip, archive_read_support_filter_bzip2, archive_read_support_filter_xz,
        archive_read_support_filter_zstd, archive_read_support_filter_lz4})
    add_filter(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_entry* entry = nullptr;
  if (archive_read_open_memory(reader.get(), content.bytes.data(), content.bytes.size()) != ARCHIVE_OK ||
      archive_read_next_header(reader.get(), &entry) != ARCHIVE_OK)
    return GetArchiveError(reader, absl::StatusCode::kDataLoss);
  if (archive_filter_code(reader.get(), 0) == ARCHIVE_FILTER_NONE) return content;
  ASSIGN_OR_RETURN(Content output, ReadEntry(reader, content, limit));
  const bool is_gzip = archive_filter_code(reader.get(), 0) == ARCHIVE_FILTER_GZIP &&
                       archive_filter_code(reader.get(), 1) == ARCHIVE_FILTER_NONE;
  // The trailer's size is modulo 2^32, so past 4 GiB it does not show where the last member starts.
  if (is_gzip && !output.is_partial && output.bytes.size() <= UINT32_MAX &&
      !HasValidGzipTrailer(content.bytes, output))
    return absl::InvalidArgumentError("is truncated or corrupt: its gzip checksum does not match");
  return output;
}

bool IsArchive(const Content& content) {
  // libarchive's own detection takes 512 zero bytes for an empty tar archive, but a stuck source gives them
  // too.
  const std::string_view bytes = content.bytes;
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("7z\xbc\xaf\x27\x1c") ||
         bytes.substr(std::min(kTarMagicOffset, bytes.size())).starts_with("ustar");
}

absl::StatusOr<std::vector<std::string>> ListMembers(const Content& content) {
  ASSIGN_OR_RETURN(const ArchiveReader reader, OpenArchive(content));
  std::vector<std::string> names;
  while (names.size() <= kMaxMemberCount) {
    ASSIGN_OR_RETURN(std::optional<std::string> name, ReadNextMember(reader));
    if (!name) return names;
    names.push_back(*std::move(name));
  }
  return absl::InvalidArgumentError(
      absl::StrCat("is an archive of more than ", FormatCount(kMaxMemberCount, "file")));
}

absl::StatusOr<Content> ExtractMember(const Content& content, std::string_view name, ExpansionLimit limit) {
  ASSIGN_OR_RETURN(const ArchiveReader reader, OpenArchive(content));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<std::string> member, ReadNextMember(reader));
    if (!member) return absl::InvalidArgumentError("has no member named " + QuoteForMessage(name));
    if (*member == name) return ReadEntry(reader, content, limit);
  }
}

}  // namespace discern
