#include "client/input/text_values.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "client/input/cell_scanner.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace discern {
namespace {

// One pass over the text.
class TextReader {
 public:
  // Values are passed on once there are `batch_size` or more. With 1, a rejection's line is exact.
  TextReader(const Content& content, const TextLayout& layout, ClassLabels* labels, size_t batch_size,
             BatchConsumer consume)
      : content_(content),
        layout_(layout),
        labels_(labels),
        batch_size_(batch_size),
        consume_(consume),
        scanner_(content.bytes, layout.separator) {}

  absl::Status Read() {
    while (scanner_.NextLine()) {
      const bool is_data = scanner_.line() >= layout_.first_line;
      for (std::string_view cell; !is_data && scanner_.NextCell(cell);) {
      }
      if (is_data && !(layout_.is_selected.empty() ? ReadList() : ReadRow())) return error_;
    }
    if (!Flush()) return error_;
    if (value_count_ < layout_.declared_count && !content_.is_partial)
      return absl::InvalidArgumentError(absl::StrCat("is truncated: its header declares ",
                                                     FormatCount(layout_.declared_count, "value"),
                                                     ", and it has ", FormatWithSeparators(value_count_)));
    return absl::OkStatus();
  }

  // The consumer's rejection, if any, with an index that counts from the first value of the text.
  const std::optional<Rejection>& rejection() const { return rejection_; }

 private:
  // Each private method that returns bool sets `error_` and returns false on failure.
  bool Fail(std::string_view problem) { return Fail(scanner_.line(), problem); }
  bool Fail(uint64_t line, std::string_view problem) {
    error_ = absl::InvalidArgumentError(
        layout_.has_records ? absl::StrCat("record ", line - layout_.first_line + 1, " has ", problem)
                            : absl::StrCat("line ", line, " has ", problem));
    return false;
  }

  // Reads one line, or through the fast path several.
  bool ReadList() {
    // Empty cells are allowed only at the end of a line.
    bool has_empty_cell = false;
    for (std::string_view cell;; has_empty_cell |= cell.empty()) {
      if (max_plain_digits_ > 0 && batch_size_ > 1 && !has_empty_cell && !ReadPlainCells()) return false;
      if (!scanner_.NextCell(cell)) return true;
      if (!cell.empty() && !(ReadCell(has_empty_cell ? "" : cell) && FlushIfFull())) return false;
    }
  }

  bool ReadPlainCells() {
    // Resizing initializes the values, so the size grows only while cells are plain.
    for (size_t capacity = 1, count = 1; count == capacity;) {
      capacity = std::min(4 * capacity, kValuesPerBatch);
      const size_t size = batch_.size();
      batch_.resize(size + capacity);
      const std::span<uint64_t> values = std::span(batch_).subspan(size);
      count = base_ == 16 ? scanner_.ReadIntegerCells<16>(max_plain_digits_, values)
                          : scanner_.ReadIntegerCells<10>(max_plain_digits_, values);
      batch_.resize(size + count);
      if (!FlushIfFull()) return false;
    }
    return true;
  }

  bool ReadRow() {
    if (short_row_line_ != 0) return Fail(short_row_line_, DescribeCellCount(short_row_size_));
    const std::vector<bool>& is_selected = layout_.is_selected;
    const size_t first = batch_.size();
    std::string_view label;
    size_t column = 0;
    for (std::string_view cell; scanner_.NextCell(cell); ++column) {
      if (column >= is_selected.size()) {
        if (!cell.empty()) return Fail("more than " + FormatCount(is_selected.size(), "cell"));
      } else if (column == layout_.class_column) {
        label = cell;
      } else if (is_selected[column]) {
        if (!ReadCell(cell)) return false;
      } else if (column == 0 && layout_.has_index && (cell.empty() || !absl::ascii_isdigit(cell[0]))) {
        return Fail(QuoteForMessage(cell) + " in place of an index; remove any row of totals");
      }
    }
    if (column < min_cell_count_) {
      if (labels_ != nullptr || layout_.cells_per_row == 1) return Fail(DescribeCellCount(column));
      // The last row of a list that was wrapped into rows may be short.
      short_row_line_ = scanner_.line();
      short_row_size_ = column;
    }
    return (labels_ == nullptr || ReadClass(label, batch_.size() - first)) && FlushIfFull();
  }

  std::string DescribeCellCount(size_t count) const {
    return absl::StrCat(FormatCount(count, "cell"), ", and others have ", layout_.is_selected.size());
  }

  bool ReadClass(std::string_view label, size_t row_length) {
    if (row_length_ == 0) row_length_ = row_length;
    if (row_length != row_length_) return Fail("a sample of another length than the first");
    const absl::StatusOr<int> index = labels_->FindOrAdd(label);
    if (!index.ok()) return Fail(index.status().message());
    batch_.push_back(layout_.notation.kind == Notation::Kind::kReal ? std::bit_cast<uint64_t>(1.0 * *index)
                                                                    : *index);
    return true;
  }

  ABSL_ATTRIBUTE_ALWAYS_INLINE bool ReadCell(std::string_view cell) {
    if (!cell.empty() && std::ssize(cell) <= max_plain_digits_) {
      uint64_t value = 0;
      bool is_plain = true;
      for (const char digit : cell) {
        is_plain &= GetDigitValue(digit) < base_;
        value = base_ * value + GetDigitValue(digit);
      }
      if (is_plain) {
        batch_.push_back(value);
        return true;
      }
    }
    return layout_.notation.Parse(cell, batch_) || Fail(layout_.notation.DescribeError(cell));
  }

  bool FlushIfFull() { return batch_.size() < batch_size_ || Flush(); }

  bool Flush() {
    if (!batch_.empty()) rejection_ = consume_(batch_);
    if (rejection_) {
      rejection_->index += value_count_;
      return Fail("a value that " + rejection_->problem);
    }
    value_count_ += batch_.size();
    batch_.clear();
    if (const size_t offset = scanner_.position() - content_.bytes.data();
        offset - released_offset_ > kBytesBetweenReleases) {
      content_.file->ReleasePages();
      released_offset_ = offset;
    }
    return true;
  }

  const Content& content_;
  const TextLayout& layout_;
  ClassLabels* const labels_;
  const size_t batch_size_;
  const BatchConsumer consume_;
  const int base_ = layout_.notation.base;
  // The most digits that cannot overflow a value, or 0 if no fast path applies.
  const int max_plain_digits_ = layout_.notation.kind != Notation::Kind::kInteger || base_ < 10
                                    ? 0
                                    : (base_ == 16 ? 15 : 18) + (layout_.notation.is_signed ? 0 : 1);
  const size_t min_cell_count_ =
      layout_.is_selected.rend() - std::find(layout_.is_selected.rbegin(), layout_.is_selected.rend(), true);
  CellScanner scanner_;
  std::vector<uint64_t> batch_;
  uint64_t value_count_ = 0;
  size_t released_offset_ = 0;
  size_t row_length_ = 0;
  uint64_t short_row_line_ = 0;
  size_t short_row_size_ = 0;
  std::optional<Rejection> rejection_;
  absl::Status error_;
};

}  // namespace

Values MakeTextValues(const Content& content, TextLayout layout) {
  Values values = layout.notation.MakeValues();
  values.note = layout.note + values.note;
  values.has_column_names = layout.has_column_names;
  values.row_length = layout.cells_per_row;
  if (layout.class_column || layout.notation.kind == Notation::Kind::kCharacters) {
    // Only parsing shows how many values a row has. The reader reports any error again in each pass.
    if (layout.class_column) values.labels = std::make_shared<ClassLabels>();
    size_t first_batch_size = 0;
    const auto stop = [&](std::span<uint64_t> batch) {
      first_batch_size = batch.size();
      return std::optional(Rejection{0, ""});
    };
    TextReader(content, layout, values.labels.get(), 1, stop).Read().IgnoreError();
    values.row_length = layout.class_column          ? std::max<size_t>(first_batch_size, 2) - 1
                        : layout.notation.length > 0 ? first_batch_size
                                                     : 0;
  }
  values.for_each_batch = [content, layout = std::move(layout),
                           labels = values.labels](BatchConsumer consume) {
    TextReader reader(content, layout, labels.get(), kValuesPerBatch, consume);
    absl::Status status = reader.Read();
    if (!reader.rejection()) return status;
    // Recording each value's line would slow every pass down, so a second pass finds this one's.
    Rejection rejection = *reader.rejection();
    const auto reject_again = [&](std::span<uint64_t> batch) -> std::optional<Rejection> {
      if (rejection.index < batch.size()) return rejection;
      rejection.index -= batch.size();
      return std::nullopt;
    };
    return TextReader(content, layout, labels.get(), 1, reject_again).Read();
  };
  return values;
}

}  // namespace discern
