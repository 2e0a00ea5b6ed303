#include "client/input/container.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "client/input/hex_dump.h"
#include "client/input/infer_binary.h"
#include "client/input/infer_layout.h"
#include "client/input/json_table.h"
#include "client/input/numpy_file.h"
#include "common/base/npy.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/data/uploads.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

using DataFile = v1::DataFile;

constexpr uint64_t kDefaultPipeBytes = uint64_t{1} << 28;

// Removes the end of `text` that a size limit may have truncated: its last line, or the last cell of one long
// line.
std::string_view RemoveLastLine(std::string_view text) {
  const std::string_view tail = text.substr(text.size() - std::min<size_t>(text.size(), 1 << 20));
  size_t end = tail.find_last_of("\n\r");
  if (end == std::string_view::npos) end = std::min(tail.find_last_of(" ,;\t"), tail.size());
  return text.substr(0, text.size() - tail.size() + end);
}

absl::StatusOr<Values> ReadJsonValues(const JsonTable& table, DataFile options, bool is_labelled) {
  if (table.is_selected_by_key) options.clear_column();
  ASSIGN_OR_RETURN(TextLayout layout, InferLayout(table.content.bytes, options, is_labelled, '\t'));
  layout.has_records = true;
  Values values = MakeTextValues(table.content, std::move(layout));
  values.format = DataFile::FORMAT_JSON;
  return values;
}

absl::StatusOr<Values> ReadDelimitedValues(const Content& text, const DataFile& options, bool is_labelled) {
  ASSIGN_OR_RETURN(TextLayout layout, InferLayout(text.bytes, options, is_labelled));
  if (layout.first_line > 1 && layout.notation.format != DataFile::FORMAT_DIEHARDER)
    layout.note = absl::StrCat(" Its data starts at line ", layout.first_line, ".", layout.note);
  return MakeTextValues(text, std::move(layout));
}

// Reads UTF-8 `text` as the first of these that it starts as: a hex dump, JSON, delimited text.
absl::StatusOr<Values> ReadTextValues(Content text, const DataFile& options, bool is_labelled,
                                      ExpansionLimit limit) {
  if (text.is_partial) text.bytes = RemoveLastLine(text.bytes);
  if (!is_labelled) {
    ASSIGN_OR_RETURN(const std::optional<Content> dumped_bytes, ParseHexDump(text, limit));
    if (dumped_bytes) return ReadBinary(*dumped_bytes, options);
  }
  const absl::StatusOr<std::optional<JsonTable>> converted =
      ConvertJsonToTable(text, is_labelled ? "" : options.column());
  if (is_labelled && absl::IsFailedPrecondition(converted.status()))
    return absl::InvalidArgumentError(
        "has several arrays; write one record for each row, or save x and y with numpy.savez");
  RETURN_IF_ERROR(converted.status());
  if (const std::optional<JsonTable>& table = *converted) return ReadJsonValues(*table, options, is_labelled);
  if (options.format() == DataFile::FORMAT_JSON)
    return absl::InvalidArgumentError("does not start as a JSON array or JSON Lines");
  return ReadDelimitedValues(text, options, is_labelled);
}

absl::StatusOr<Values> ReadNumPyValues(const Content& content, const DataFile& options, bool is_labelled,
                                       ExpansionLimit limit) {
  const bool is_npz = IsArchive(content);
  if (is_labelled && !is_npz)
    return absl::InvalidArgumentError("has one array; save x and y with numpy.savez");
  Values values;
  if (is_labelled) {
    ASSIGN_OR_RETURN(values, ReadLabelledNpz(content, options.column(), limit));
  } else {
    size_t column = 0;
    const bool has_column_number = absl::SimpleAtoi(options.column(), &column);
    ASSIGN_OR_RETURN(
        const TypedArray array,
        is_npz ? ReadNpzArray(content, has_column_number ? "" : options.column(), limit) : ParseNpy(content));
    values = MakeStreamValues(array);
    if (has_column_number) {
      const size_t column_count = std::max<size_t>(std::exchange(values.row_length, 0), 1);
      RETURN_IF_ERROR(CheckRange("column", column, 1, column_count));
      values = SliceValues(std::move(values), column - 1, UINT64_MAX, column_count);
    }
  }
  values.format = is_npz ? DataFile::FORMAT_NPZ : DataFile::FORMAT_NPY;
  return values;
}

// Decompresses `content`, and extracts the only file of an archive. A .npz file stays an archive.
absl::StatusOr<Content> Unpack(const Content& packed, bool is_declared_binary, ExpansionLimit limit) {
  absl::StatusOr<Content> content = Decompress(packed, limit);
  // Declared binary data wins, since random bytes start with a compression signature once in 10^8 files.
  if (is_declared_binary && absl::IsDataLoss(content.status())) return packed;
  if (!content.ok() || !IsArchive(*content)) return content;
  const absl::StatusOr<std::vector<std::string>> members = ListMembers(*content);
  RETURN_IF_ERROR(members.status());
  if (!members->empty() && members->front().ends_with(".npy")) return content;
  if (members->size() != 1)
    return absl::InvalidArgumentError(absl::StrCat("is an archive of ", FormatCount(members->size(), "file"),
                                                   "; extract one, or save a spreadsheet as CSV"));
  ASSIGN_OR_RETURN(const Content member, ExtractMember(*content, members->front(), limit));
  return Decompress(member, limit);
}

}  // namespace

absl::StatusOr<Values> OpenValues(const std::filesystem::path& path, const DataFile& options,
                                  bool is_labelled) {
  const std::optional<uint64_t> max_bytes =
      options.has_max_bytes() ? std::optional<uint64_t>(options.max_bytes()) : std::nullopt;
  ASSIGN_OR_RETURN(
      Content content,
      OpenContent(path, std::min<uint64_t>(max_bytes.value_or(kDefaultPipeBytes), kMaxDataBytes)));
  const DataFile::Format format = options.format();
  const bool is_declared_binary = format == DataFile::FORMAT_BINARY || format == DataFile::FORMAT_SYMBOLS ||
                                  options.type() != DataFile::TYPE_UNSPECIFIED;
  const ExpansionLimit limit(content.bytes.size(), max_bytes);
  ASSIGN_OR_RETURN(content, Unpack(content, is_declared_binary, limit));
  if (content.bytes.empty()) return absl::InvalidArgumentError("is empty");
  if (max_bytes && content.bytes.size() > *max_bytes)
    content = {content.file, content.bytes.substr(0, *max_bytes), true};
  if (format == DataFile::FORMAT_NPY || format == DataFile::FORMAT_NPZ || IsArchive(content) ||
      content.bytes.starts_with(kNpyMagic))
    return ReadNumPyValues(content, options, is_labelled, limit);

  const uint64_t size = content.bytes.size();
  // No word or character is split at a multiple of 8 bytes.
  if (content.is_partial) content.bytes.remove_suffix(size % 8);
  ASSIGN_OR_RETURN(const Content text, is_declared_binary ? content : DecodeText(content));
  const bool is_text = !is_declared_binary && (format != DataFile::FORMAT_UNSPECIFIED || IsText(text.bytes));
  if (is_labelled && !is_text) return absl::InvalidArgumentError("is neither CSV nor a .npz file");
  ASSIGN_OR_RETURN(Values values, is_text ? ReadTextValues(text, options, is_labelled, limit)
                                          : ReadBinary(content, options));
  if (content.is_partial)
    absl::StrAppend(&values.note, " Only its first ", FormatCount(size, "byte"),
                    " were read; max_bytes sets that.");
  return values;
}

absl::StatusOr<TypedArray> OpenNumPyArray(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Content content, OpenContent(path, kMaxDataBytes));
  return IsArchive(content) ? ReadNpzArray(content, "", ExpansionLimit(content.bytes.size(), std::nullopt))
                            : ParseNpy(content);
}

}  // namespace discern
