#include "client/input/labelled_set.h"

#include "absl/strings/str_cat.h"
#include "client/input/value_stats.h"
#include "common/base/status.h"
#include "common/base/text.h"
#include "common/ciphers/word.h"
#include "common/data/uploads.h"

namespace discern {
namespace {

// Calls `visit` with each row's sample and class index. Each batch of a labelled set holds whole rows.
absl::Status ForEachRow(const Values& values,
                        absl::FunctionRef<std::optional<Rejection>(std::span<uint64_t>, uint64_t)> visit) {
  const size_t length = values.row_length;
  return values.for_each_batch([&](std::span<uint64_t> batch) -> std::optional<Rejection> {
    for (size_t first = 0; first + length < batch.size(); first += length + 1) {
      if (std::optional<Rejection> rejection = visit(batch.subspan(first, length), batch[first + length]))
        return rejection;
    }
    return std::nullopt;
  });
}

}  // namespace

absl::Status WriteLabelledSet(Values values, const v1::DataFile& options, UploadWriter& writer,
                              v1::Upload& upload) {
  if (values.type == ValueType::kReal) values = ConvertToIntegers(std::move(values));
  Values samples = values;
  samples.for_each_batch = [&](BatchConsumer consume) {
    return ForEachRow(values,
                      [&](std::span<uint64_t> sample, uint64_t /*class_index*/) { return consume(sample); });
  };
  ASSIGN_OR_RETURN(const ValueStats stats, MeasureValues(samples));
  ASSIGN_OR_RETURN(const int positive_index, values.labels->ChoosePositiveIndex(values.note));

  // Two values, such as -1 and 1, are bits. Others take whole bytes.
  const bool has_two_values = values.piece_bits == 0 && stats.step > 0 && stats.max - stats.min == stats.step;
  const int width = stats.GetBitWidth();
  const int value_bits = values.piece_bits > 0          ? values.piece_bits
                         : has_two_values || width <= 1 ? 1
                                                        : (width + 7) / 8 * 8;
  const uint64_t sample_bits = values.row_length * value_bits;
  if (sample_bits > kMaxSampleBits)
    return absl::InvalidArgumentError("has samples of more than " + FormatCount(kMaxSampleBits, "bit"));
  // Single bits are grouped into words of 16, as in Speck32/64, if that divides the sample.
  const uint32_t word_bits = options.has_bits()      ? options.bits()
                             : value_bits >= 8       ? value_bits
                             : sample_bits % 16 == 0 ? 16
                                                     : 8;
  const int padding_bits = static_cast<int>((word_bits - sample_bits % word_bits) % word_bits);
  if (padding_bits > 0)
    absl::StrAppend(&values.note, " Zeros fill up the last word of each row's ", sample_bits, " bits.");
  upload.set_note(values.note);
  upload.set_count(stats.count / values.row_length);
  upload.set_bits(sample_bits + padding_bits);
  upload.set_word_bits(word_bits);

  return ForEachRow(values, [&](std::span<uint64_t> sample, uint64_t class_index) {
    for (uint64_t& value : sample)
      value = has_two_values ? uint64_t{value == static_cast<uint64_t>(stats.max)}
                             : value & MakeLowBitMask(value_bits);
    writer.Append(sample, value_bits);
    if (padding_bits > 0) writer.Append(std::array{uint64_t{0}}, padding_bits);
    writer.Append(std::array{uint64_t{std::cmp_equal(class_index, positive_index)}}, 8);
    return writer.is_closed() ? std::optional(Rejection{0, ""}) : std::nullopt;
  });
}

}  // namespace discern
