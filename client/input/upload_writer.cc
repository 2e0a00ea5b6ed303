#include "client/input/upload_writer.h"

#include "absl/strings/str_cat.h"
#include "common/base/status.h"
#include "common/data/uploads.h"

namespace discern {

absl::StatusOr<std::unique_ptr<UploadWriter>> UploadWriter::Create() {
  ASSIGN_OR_RETURN(ContentWriter output, ContentWriter::Create(kMaxDataBytes));
  return std::make_unique<UploadWriter>(std::move(output));
}

void UploadWriter::Append(std::span<const uint64_t> values, int bits) {
  // Values are joined into 64-bit words first, because each call of the packer loads and stores its state.
  const size_t group_size = 64 / bits;
  for (size_t first = 0; first < values.size(); first += group_size) {
    const std::span group = values.subspan(first, std::min(group_size, values.size() - first));
    uint64_t word = 0;
    for (const uint64_t value : group) word = word << (bits % 64) | value;
    packer_.Append(word, static_cast<int>(group.size()) * bits);
  }
  if (packer_.words().size() >= 1 << 14) Flush();
}

void UploadWriter::Flush() {
  std::vector<uint64_t>& words = packer_.words();
  const std::string_view bytes(reinterpret_cast<const char*>(words.data()), 8 * words.size());
  hash_.Update(bytes);
  output_.Append(bytes);
  words.clear();
}

absl::StatusOr<PreparedUpload> UploadWriter::Finish(v1::Upload description) {
  packer_.Finish();
  Flush();
  ASSIGN_OR_RETURN(Content content, output_.Finish());
  if (content.is_partial)
    return absl::InvalidArgumentError(
        absl::StrCat("has more than ", kMaxDataBytes >> 30, " GiB of data; give --max-bytes"));
  description.set_sha256(hash_.Finish());
  return PreparedUpload{std::move(description), std::move(content.file)};
}

}  // namespace discern
