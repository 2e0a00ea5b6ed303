// File transfers over gRPC streams whose messages have a field `chunk`. `on_part` is called before each
// message, and aborts the transfer by returning an error.
#pragma once

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "common/base/crypto.h"
#include "common/base/file.h"
#include "common/base/status.h"
#include "common/rpc/channel.h"
#include "grpcpp/support/sync_stream.h"

namespace discern {

template <class Part>
absl::Status SendFile(const std::filesystem::path& path, grpc::ServerWriter<Part>& writer,
                      absl::FunctionRef<absl::Status()> on_part = absl::OkStatus) {
  absl::Status send_status;
  absl::Status status = ReadChunks(path, [&](std::string_view chunk) {
    if (send_status = on_part(); !send_status.ok()) return send_status;
    Part part;
    part.set_chunk(chunk);
    return send_status = writer.Write(part) ? absl::OkStatus() : absl::CancelledError();
  });
  // RESOURCE_EXHAUSTED (EMFILE, ENOMEM) is transient and returned unchanged. Other read errors become
  // DATA_LOSS.
  if (status.ok() || !send_status.ok() || absl::IsResourceExhausted(status)) return status;
  // The message can become a trial's error, and so appear in a report, which must have no absolute path.
  return absl::DataLossError(
      absl::StrReplaceAll(status.message(), {{path.string(), path.filename().string()}}));
}

// Writes a stream to `path`, atomically, and returns its size once it is on disk. `first` is the message that
// has already been read, and has the `sha256` of the complete content. Returns DATA_LOSS if that does not
// match.
template <class Part>
absl::StatusOr<int64_t> ReceiveFile(grpc::ServerReader<Part>& reader, const Part& first,
                                    const std::filesystem::path& path,
                                    absl::FunctionRef<absl::Status()> on_part = absl::OkStatus,
                                    int64_t max_bytes = kMaxUploadBytes) {
  RETURN_IF_ERROR(CreatePrivateDirectory(path.parent_path()));
  ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path, 0600));
  Sha256 hash;
  int64_t size = 0;
  Part part = first;
  do {
    RETURN_IF_ERROR(on_part());
    size += std::ssize(part.chunk());
    if (size > max_bytes)
      return absl::InvalidArgumentError(absl::StrCat("an upload may be ", max_bytes >> 30, " GiB at most"));
    hash.Update(part.chunk());
    RETURN_IF_ERROR(file.Append(part.chunk()));
  } while (reader.Read(&part));
  if (hash.Finish() != first.sha256()) return absl::DataLossError("the upload does not match its checksum");
  RETURN_IF_ERROR(file.Commit());
  return size;
}

}  // namespace discern
