#include "client/input/data_file.h"

#include "absl/strings/strip.h"
#include "client/input/container.h"
#include "client/input/infer_distribution.h"
#include "client/input/labelled_set.h"
#include "common/base/status.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

absl::Status ValidateOptions(const v1::DataFile& options, bool is_labelled) {
  if (options.has_bits()) RETURN_IF_ERROR(CheckRange("bits", options.bits(), 1, 64));
  if (options.has_max_bytes()) RETURN_IF_ERROR(CheckRange("max_bytes", options.max_bytes(), 8, UINT64_MAX));
  if (!v1::DataFile::Type_IsValid(options.type())) return FieldError("type", "is unknown");
  const int distribution_count = (options.has_bits() ? 1 : 0) + (options.range().empty() ? 0 : 1) +
                                 (options.distribution() == 0 ? 0 : 1);
  if (!is_labelled) {
    if (options.keep_columns_size() + options.ignore_columns_size() > 0)
      return absl::InvalidArgumentError(
          "keep_columns and ignore_columns are for a labelled set; choose a stream with column");
    return distribution_count > 1
               ? absl::InvalidArgumentError("give only one of bits, range and distribution")
               : absl::OkStatus();
  }
  if (options.bits() % 8 != 0) return FieldError("bits", "must be whole bytes in a labelled set");
  if (!options.range().empty() || options.distribution() != 0 || options.rows() != 0)
    return absl::InvalidArgumentError("range, distribution and rows are for a stream, not a labelled set");
  return absl::OkStatus();
}

// Returns the number of values.
absl::StatusOr<uint64_t> WriteValues(const Values& values, int bits, UploadWriter& writer) {
  uint64_t count = 0;
  RETURN_IF_ERROR(values.for_each_batch([&](std::span<uint64_t> batch) {
    writer.Append(batch, bits);
    count += batch.size();
    return writer.is_closed() ? std::optional(Rejection{0, ""}) : std::nullopt;
  }));
  if (count == 0) return absl::InvalidArgumentError("has no numbers");
  return count;
}

absl::Status WriteBitString(const Values& values, const v1::DataFile& options, UploadWriter& writer,
                            v1::Upload& upload) {
  if (!options.range().empty() || options.rows() > v1::DataFile::ROWS_LIST || options.distribution() != 0)
    return absl::InvalidArgumentError(
        "is a string of bits, which has no range, distribution or rows; for raw values, give --type");
  ASSIGN_OR_RETURN(const uint64_t count, WriteValues(values, values.piece_bits, writer));
  const uint64_t bit_count = count * values.piece_bits;
  upload.set_bits(options.has_bits() ? options.bits() : upload.use() == v1::Upload::USE_VALUES ? 32 : 1);
  if (bit_count % upload.bits() != 0)
    return absl::InvalidArgumentError(absl::StrCat("is truncated: its ", FormatCount(bit_count, "bit"),
                                                   " are not whole symbols of ", upload.bits()));
  upload.set_count(bit_count / upload.bits());
  upload.set_note(values.note);
  return absl::OkStatus();
}

absl::Status WriteSymbols(Values values, const v1::DataFile& options, UploadWriter& writer,
                          v1::Upload& upload) {
  ASSIGN_OR_RETURN(const Symbols symbols,
                   EncodeStream(std::move(values), options, upload.use() == v1::Upload::USE_SYMBOLS));
  const uint64_t max_symbol = std::max<uint64_t>(symbols.max_symbol, 1);
  const int bits = std::bit_width(max_symbol);
  ASSIGN_OR_RETURN(const uint64_t count, WriteValues(symbols.values, bits, writer));
  upload.set_count(count);
  upload.set_bits(bits);
  upload.set_range(max_symbol == MakeLowBitMask(bits) ? 0 : max_symbol + 1);
  upload.set_note(symbols.values.note);
  return absl::OkStatus();
}

absl::StatusOr<PreparedUpload> PrepareUpload(const std::filesystem::path& path, const v1::DataFile& options,
                                             v1::Upload::Use use) {
  const bool is_labelled = use == v1::Upload::USE_LABELLED;
  RETURN_IF_ERROR(ValidateOptions(options, is_labelled));
  ASSIGN_OR_RETURN(const Values values, OpenValues(path, options, is_labelled));
  ASSIGN_OR_RETURN(const std::unique_ptr<UploadWriter> writer, UploadWriter::Create());
  v1::Upload upload;
  *upload.mutable_file() = options;
  upload.set_use(use);
  upload.set_format(values.format);
  const absl::Status status = is_labelled             ? WriteLabelledSet(values, options, *writer, upload)
                              : values.piece_bits > 0 ? WriteBitString(values, options, *writer, upload)
                                                      : WriteSymbols(values, options, *writer, upload);
  if (!writer->is_closed()) RETURN_IF_ERROR(status);
  return writer->Finish(std::move(upload));
}

}  // namespace

absl::StatusOr<PreparedUpload> ReadDataFile(const std::filesystem::path& path, const v1::DataFile& options,
                                            v1::Upload::Use use) {
  absl::StatusOr<PreparedUpload> upload = PrepareUpload(path, options, use);
  RETURN_IF_ERROR(AddFileName(upload.status(), options.path() == "-" ? "standard input" : path));
  return upload;
}

absl::Status AddFileName(const absl::Status& status, const std::filesystem::path& path) {
  if (status.ok()) return status;
  const std::string prefix = path.string() + ": ";
  const std::string message = absl::StrCat(prefix, absl::StripPrefix(status.message(), prefix));
  return absl::IsFailedPrecondition(status) ? AmbiguityError(message) : absl::InvalidArgumentError(message);
}

}  // namespace discern
