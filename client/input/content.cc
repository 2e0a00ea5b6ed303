#include "client/input/content.h"

#include <iconv.h>

#include "absl/cleanup/cleanup.h"
#include "common/base/status.h"

namespace discern {
namespace {

constexpr size_t kWriteBufferBytes = 1 << 20;

}  // namespace

absl::StatusOr<ContentWriter> ContentWriter::Create(uint64_t max_bytes) {
  ASSIGN_OR_RETURN(ScratchFile file, ScratchFile::Create());
  return ContentWriter(std::move(file), max_bytes);
}

void ContentWriter::Append(std::string_view bytes) {
  if (is_closed()) return;
  buffer_.append(bytes.substr(0, max_bytes_ - size_));
  size_ += bytes.size();
  if (buffer_.size() >= kWriteBufferBytes) Flush();
}

void ContentWriter::Flush() {
  status_.Update(file_.Append(buffer_));
  buffer_.clear();
}

absl::StatusOr<Content> ContentWriter::Finish() {
  Flush();
  RETURN_IF_ERROR(status_);
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(file_.path()));
  return Content{file, file->bytes(), size_ > max_bytes_};
}

absl::StatusOr<Content> OpenContent(const std::filesystem::path& path, uint64_t max_pipe_bytes) {
  if (std::error_code unused; std::filesystem::is_regular_file(path, unused)) {
    ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
    return Content{file, file->bytes()};
  }
  ASSIGN_OR_RETURN(ContentWriter writer, ContentWriter::Create(max_pipe_bytes));
  const absl::Status status = ReadChunks(path, [&](std::string_view chunk) {
    writer.Append(chunk);
    return writer.is_closed() ? absl::CancelledError() : absl::OkStatus();
  });
  if (!writer.is_closed()) RETURN_IF_ERROR(status);
  return writer.Finish();
}

absl::StatusOr<Content> DecodeText(const Content& content) {
  using std::string_view_literals::operator""sv;
  const std::string_view bytes = content.bytes;
  if (bytes.starts_with("\xef\xbb\xbf")) return Content{content.file, bytes.substr(3), content.is_partial};
  const bool is_utf32 = bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv);
  if (!is_utf32 && !bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) return content;

  ASSIGN_OR_RETURN(ContentWriter writer, ContentWriter::Create());
  // With no byte order in the name, iconv reads and removes the mark.
  iconv_t converter = iconv_open("UTF-8", is_utf32 ? "UTF-32" : "UTF-16");
  const absl::Cleanup close_converter = [&] { iconv_close(converter); };
  char* input = const_cast<char*>(bytes.data());
  std::string buffer(kWriteBufferBytes, '\0');
  for (size_t input_size = bytes.size(); input_size > 0; content.file->ReleasePages()) {
    char* output = buffer.data();
    size_t output_size = buffer.size();
    if (iconv(converter, &input, &input_size, &output, &output_size) == SIZE_MAX && errno != E2BIG)
      return content;
    writer.Append({buffer.data(), output});
  }
  ASSIGN_OR_RETURN(Content text, writer.Finish());
  text.is_partial = content.is_partial;
  return text;
}

}  // namespace discern
