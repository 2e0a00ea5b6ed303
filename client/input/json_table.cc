#include "client/input/json_table.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/input/values.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

constexpr size_t kMaxJsonDepth = 64;
constexpr size_t kMaxRecordBytes = 1 << 26;
// A shorter array is metadata, and a syntax error before so many records means that the text is not JSON.
constexpr uint64_t kMinRecordCount = 16;

// Writes the scalars of each record as one line. The lower-case methods are nlohmann's SAX interface.
class JsonTableWriter final : public nlohmann::json::json_sax_t {
 public:
  struct Table {
    std::string key;
    uint64_t offset;
    uint64_t size = 0;
    uint64_t record_count = 0;
    bool has_header = false;

    bool IsShort() const { return record_count < kMinRecordCount && size < 64 * kMinRecordCount; }
  };

  JsonTableWriter(const MappedFile& source, ContentWriter& output, bool is_json_lines)
      : source_(source), output_(output), is_json_lines_(is_json_lines) {
    if (is_json_lines) StartTable();
  }

  bool null() override { return AddCell("null"); }
  bool boolean(bool value) override { return AddCell(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return AddCell(absl::AlphaNum(value).Piece()); }
  bool number_unsigned(uint64_t value) override { return AddCell(absl::AlphaNum(value).Piece()); }
  bool number_float(double /*value*/, const std::string& text) override { return AddCell(text); }
  bool string(std::string& text) override { return AddCell(RemoveDelimiters(text)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(std::string& text) override {
    key_ = RemoveDelimiters(text).substr(0, 100);
    return true;
  }
  bool start_object(size_t /*size*/) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool start_array(size_t /*size*/) override {
    const bool is_outermost = !record_depth_;
    if (!Enter()) return false;
    if (is_outermost) StartTable();
    return true;
  }
  bool end_array() override { return Leave(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    return Fail(absl::StrCat("is not valid JSON: ", EscapeControlCharacters(error.what(), 200)));
  }

  const std::vector<Table>& tables() const { return tables_; }
  const std::string& error() const { return error_; }

 private:
  static std::string& RemoveDelimiters(std::string& text) {
    std::ranges::replace_if(
        text, [](char c) { return c == '\t' || c == '\n' || c == '\r' || c == '"' || c == '#'; }, '?');
    return text;
  }

  bool Fail(std::string_view message) {
    error_ = is_json_lines_ || record_depth_
                 ? absl::StrCat("record ", tables_.back().record_count + 1, " ", message)
                 : message;
    return false;
  }

  void StartTable() {
    if (!tables_.empty() && tables_.back().IsShort()) tables_.pop_back();
    tables_.push_back({std::exchange(key_, ""), output_.size()});
    record_depth_ = depth_;
  }

  bool Enter() {
    return ++depth_ <= kMaxJsonDepth ||
           Fail(absl::StrCat("has more than ", kMaxJsonDepth, " levels of nesting"));
  }

  bool Leave() {
    if (depth_-- == record_depth_) record_depth_.reset();
    return depth_ != record_depth_ || WriteRecord();
  }

  bool AddCell(std::string_view text) {
    if (!record_depth_) return true;
    absl::StrAppend(&keys_, key_, "\t");
    absl::StrAppend(&cells_, text, "\t");
    if (keys_.size() + cells_.size() > kMaxRecordBytes)
      return Fail(absl::StrCat("has more than ", kMaxRecordBytes >> 20, " MiB"));
    return depth_ != record_depth_ || WriteRecord();
  }

  // Objects may list their members in any order.
  bool ReorderCells() {
    const auto sort_by_key = [](std::string_view keys) {
      const std::vector<std::string_view> names = absl::StrSplit(keys, '\t');
      std::vector<std::pair<std::string_view, size_t>> entries;
      for (size_t i = 0; i + 1 < names.size(); ++i) entries.emplace_back(names[i], i);
      std::ranges::sort(entries);
      return entries;
    };
    const auto expected = sort_by_key(header_);
    const auto actual = sort_by_key(keys_);
    if (!std::ranges::equal(expected | std::views::keys, actual | std::views::keys))
      return Fail("has other members than the first");
    const std::vector<std::string_view> cells = absl::StrSplit(cells_, '\t');
    std::vector<std::string_view> reordered(cells.size());
    for (size_t i = 0; i < actual.size(); ++i) reordered[expected[i].second] = cells[actual[i].second];
    cells_ = absl::StrJoin(reordered, "\t");
    return true;
  }

  bool WriteRecord() {
    Table& table = tables_.back();
    if (cells_.empty()) return Fail("is empty");
    if (table.record_count == 0) {
      header_ = keys_;
      table.has_header = header_.find_first_not_of('\t') != std::string::npos;
      if (table.has_header) output_.Append(header_ + "\n");
    }
    if (table.has_header && keys_ != header_ && !ReorderCells()) return false;
    cells_.back() = '\n';
    output_.Append(cells_);
    table.size = output_.size() - table.offset;
    if (++table.record_count % (1 << 18) == 0) source_.ReleasePages();
    key_.clear();
    keys_.clear();
    cells_.clear();
    return true;
  }

  const MappedFile& source_;
  ContentWriter& output_;
  const bool is_json_lines_;
  size_t depth_ = 0;
  // The value of `depth_` between two records, or nullopt outside a table.
  std::optional<size_t> record_depth_;
  std::vector<Table> tables_;
  std::string key_;
  // The first record's keys, and the current record's keys and cells. Each item ends in a tab.
  std::string header_;
  std::string keys_;
  std::string cells_;
  std::string error_;
};

}  // namespace

absl::StatusOr<std::optional<JsonTable>> ConvertJsonToTable(const Content& content, std::string_view key) {
  const std::string_view text = absl::StripAsciiWhitespace(content.bytes);
  if (!text.starts_with('[') && !text.starts_with('{')) return std::nullopt;
  const size_t first_line_size = text.substr(0, 1 << 20).find_first_of("\n\r");
  const bool is_json_lines =
      first_line_size != std::string_view::npos && nlohmann::json::accept(text.substr(0, first_line_size));

  ASSIGN_OR_RETURN(ContentWriter output, ContentWriter::Create());
  JsonTableWriter writer(*content.file, output, is_json_lines);
  bool is_valid = true;
  if (is_json_lines) {
    for (const std::string_view line :
         absl::StrSplit(text, text.substr(0, 1 << 20).contains('\n') ? '\n' : '\r', absl::SkipWhitespace())) {
      is_valid = nlohmann::json::sax_parse(line, &writer);
      if (!is_valid) break;
    }
  } else {
    is_valid = nlohmann::json::sax_parse(text, &writer);
  }
  std::vector<JsonTableWriter::Table> tables = writer.tables();
  std::erase_if(tables, [](const auto& table) { return table.IsShort(); });
  if (!is_valid && tables.empty() && !is_json_lines && !text.starts_with("{\"")) return std::nullopt;
  if (!is_valid && !content.is_partial) return absl::InvalidArgumentError(writer.error());
  if (tables.empty())
    return absl::InvalidArgumentError(
        absl::StrCat("is JSON with no array of ", kMinRecordCount, " or more records"));

  const auto named =
      key.empty() ? tables.end() : std::ranges::find(tables, key, &JsonTableWriter::Table::key);
  if (named == tables.end() && tables.size() > 1)
    return AmbiguityError(absl::StrCat("has several arrays, such as ", QuoteForMessage(tables[0].key),
                                       " and ", QuoteForMessage(tables[1].key),
                                       "; choose one with --column"));
  const JsonTableWriter::Table& table = named != tables.end() ? *named : tables[0];
  ASSIGN_OR_RETURN(Content converted, output.Finish());
  converted.bytes = converted.bytes.substr(table.offset, table.size);
  return JsonTable{converted, table.has_header, named != tables.end()};
}

}  // namespace discern
