#include "common/data/uploads.h"

#include "common/base/crypto.h"
#include "common/base/status.h"
#include "common/circuit/packed_bits.h"
#include "common/schema/field_error.h"
#include "common/schema/names.h"
#include "google/protobuf/util/message_differencer.h"

namespace discern {
namespace {

constexpr size_t kMaxNoteBytes = 2000;
constexpr size_t kMaxPathBytes = 4096;

// In a labelled file, each sample is followed by a byte with its class.
uint64_t GetItemBits(const v1::Upload& upload) {
  return upload.bits() + (upload.use() == v1::Upload::USE_LABELLED ? 8 : 0);
}

absl::Status CheckUpload(const v1::Upload& upload) {
  if (!IsSha256(upload.sha256())) return FieldError("uploads.sha256", "needs 64 lower-case hex digits");
  const bool is_labelled = upload.use() == v1::Upload::USE_LABELLED;
  RETURN_IF_ERROR(CheckRange("uploads.bits", upload.bits(), 1, is_labelled ? kMaxSampleBits : 64));
  RETURN_IF_ERROR(CheckRange("uploads.count", upload.count(), 1, 8 * kMaxDataBytes / GetItemBits(upload)));
  if (upload.note().size() > kMaxNoteBytes)
    return FieldError("uploads.note", "exceeds " + FormatCount(kMaxNoteBytes, "byte"));
  if (upload.file().path().size() > kMaxPathBytes)
    return FieldError("uploads.file.path", "exceeds " + FormatCount(kMaxPathBytes, "byte"));
  if (!is_labelled) {
    // `bits` must be the smallest width that holds `range` values.
    const uint64_t max_symbol = MakeLowBitMask(static_cast<int>(upload.bits()));
    return upload.range() == 0 ? absl::OkStatus()
                               : CheckRange("uploads.range", upload.range(), max_symbol / 2 + 2, max_symbol);
  }
  const uint32_t word_bits = upload.word_bits();
  if (word_bits != 0 && word_bits <= 64 && word_bits % 8 == 0 && upload.bits() % word_bits == 0)
    return absl::OkStatus();
  return FieldError("uploads.word_bits",
                    absl::StrCat("must be a multiple of 8 from 8 to 64 that divides uploads.bits (",
                                 upload.bits(), "), not ", word_bits));
}

}  // namespace

const v1::Upload* FindUpload(const v1::Spec& spec, const v1::DataFile& file, v1::Upload::Use use) {
  for (const v1::Upload& upload : spec.uploads()) {
    if (upload.use() == use && google::protobuf::util::MessageDifferencer::Equals(upload.file(), file))
      return &upload;
  }
  return nullptr;
}

absl::Status CheckUploads(const v1::Spec& spec, std::span<const FileReference> files) {
  if (spec.uploads_size() > kMaxUploads)
    return FieldError("uploads", absl::StrCat("must have at most ", kMaxUploads, " entries"));
  for (const v1::Upload& upload : spec.uploads()) RETURN_IF_ERROR(CheckUpload(upload));
  for (const auto& [file, use, field_path] : files) {
    if (file->path().empty()) return FieldError(field_path + ".path", "is required");
    if (FindUpload(spec, *file, use) == nullptr)
      return FieldError(field_path,
                        "has no entry in uploads; the client must read and upload the file, since the "
                        "service opens no path");
  }
  return absl::OkStatus();
}

uint64_t GetUploadSize(const v1::Upload& upload) {
  return 8 * GetPackedWordCount(upload.count() * GetItemBits(upload));
}

std::string DescribeUpload(const v1::Upload& upload) {
  return absl::StrCat(
      upload.file().path() == "-" ? "Standard input" : "The file " + upload.file().path(), " was read as ",
      GetShortName(upload.format()), ": ",
      FormatCount(upload.count(), upload.use() == v1::Upload::USE_LABELLED ? "row" : "symbol"), " of ",
      FormatCount(upload.bits(), "bit"), ".", upload.note());
}

}  // namespace discern
