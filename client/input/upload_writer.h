#pragma once

#include "client/input/content.h"
#include "client/input/data_file.h"
#include "common/base/crypto.h"
#include "common/circuit/packed_bits.h"

namespace discern {

// Packs items into the content of an upload, and hashes it.
class UploadWriter {
 public:
  static absl::StatusOr<std::unique_ptr<UploadWriter>> Create();
  explicit UploadWriter(ContentWriter output) : output_(std::move(output)) {}

  // Each value has at most `bits` bits.
  void Append(std::span<const uint64_t> values, int bits);
  // Whether the size limit or a write error has ended the upload. Finish then returns the error.
  bool is_closed() const { return output_.is_closed(); }

  // Sets the SHA-256 of `description`.
  absl::StatusOr<PreparedUpload> Finish(v1::Upload description);

 private:
  void Flush();

  ContentWriter output_;
  BitPacker packer_;
  Sha256 hash_;
};

}  // namespace discern
