#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/base/text.h"
#include "worker/kinds/prediction/stream_tests/stream_test.h"
#include "worker/kinds/prediction/stream_tests/word_reader.h"

namespace discern {
namespace {

// Covers a range of 10^6, in 16 MiB of counts.
constexpr int kMaxHistogramBits = 20;

// Reads all words of `reader`, and adds the values of their fields of `field_bits` bits to `counts`.
void CountFieldValues(WordReader& reader, int field_bits, FieldCounts& counts) {
  const uint64_t value_count = uint64_t{1} << field_bits;
  std::vector<uint32_t> lane_counts(counts.lane_count() * value_count);
  const uint64_t batch_count = BatchedHistogram::ChooseBatchCount(reader.word_count(), value_count);
  for (uint64_t batch = 0; batch < batch_count; ++batch) {
    std::ranges::fill(lane_counts, 0);
    reader.ReadWords(reader.GetBatchSize(batch, batch_count), [&](std::span<const uint64_t> words) {
      for (int lane = 0; lane < counts.lane_count(); ++lane) {
        uint32_t* const histogram = &lane_counts[lane * value_count];
        const int shift = counts.GetLaneShift(lane);
        for (const uint64_t word : words) ++histogram[(word >> shift) & (value_count - 1)];
      }
    });
    counts.AddBatch(lane_counts);
  }
}

// Replaces `outcome` if a value of `field` has a smaller p-value, after multiplication by `correction`.
void TestFieldValues(const WordView& view, const FieldCounts::Field& field, int field_bits, double correction,
                     StreamTestOutcome& outcome) {
  const std::span<const uint64_t> counts = field.histogram.counts();
  // Equally probable values are consecutive, and only the extreme counts among them need a p-value.
  for (uint64_t begin = 0, end = 0; begin < counts.size(); begin = end) {
    const double probability = view.GetFieldProbability(field.shift, field_bits, begin);
    while (end < counts.size() && view.GetFieldProbability(field.shift, field_bits, end) == probability)
      ++end;
    if (probability == 0) continue;
    const auto [min_count, max_count] = std::ranges::minmax_element(counts.subspan(begin, end - begin));
    for (const auto count : {min_count, max_count}) {
      const double p_value = field.histogram.GetPValue(*count, probability) *
                             static_cast<double>(counts.size()) * field.comparison_count * correction;
      if (p_value >= outcome.p_value) continue;
      outcome.p_value = p_value;
      outcome.detail = absl::StrFormat(
          "the value %d occurs %s in %s%s, where %.1f are expected", count - counts.begin(),
          FormatCount(*count, "time"),
          field_bits == field.word_bits
              ? ""
              : absl::StrFormat("bits %d to %d of ", field.shift, field.shift + field_bits - 1),
          field.DescribeWords(), probability * static_cast<double>(field.histogram.total()));
    }
  }
}

// Returns the number of words at which a count of 0 is significant, with 10% more for the dispersion's
// estimate.
double ComputeMissingValueWords(double probability, int field_bits, double level) {
  return 1.1 * std::log(std::ldexp(level / 2, -field_bits)) / std::log1p(-probability);
}

}  // namespace

bool HasFullHistogram(const WordView& view, uint64_t word_count) {
  return view.bits() <= 8 ||
         (view.bits() <= kMaxHistogramBits && static_cast<double>(word_count) >= view.value_count());
}

std::optional<StreamTestOutcome> TestValueCounts(const StreamTestInput& input) {
  const int symbol_bits = input.stream.size().bits;
  const WordView& widest = input.views.back();
  // The view, if any, whose words are wider than a byte and may still have a count for each value.
  const auto wide_view = std::ranges::find_if(
      input.views, [](const WordView& view) { return view.bits() > 8 && view.bits() <= kMaxHistogramBits; });
  const double correction = wide_view == input.views.end() ? 1 : 2;
  StreamTestOutcome outcome = {HUGE_VAL, ""};

  const int byte_bits = std::min(widest.bits(), 8);
  FieldCounts bytes(widest, byte_bits);
  WordReader byte_reader(input.stream, widest, input.segments);
  CountFieldValues(byte_reader, byte_bits, bytes);
  for (const FieldCounts::Field& field : bytes.fields())
    TestFieldValues(widest, field, byte_bits, correction, outcome);
  const FieldCounts::Field& first = bytes.fields().front();
  const double byte_words = ComputeMissingValueWords(widest.GetFieldProbability(0, byte_bits, 0), byte_bits,
                                                     input.level / correction / first.comparison_count);
  outcome.required_lengths.emplace_back(byte_bits == 8 ? "a missing byte value" : "a missing value",
                                        std::ceil(byte_words * first.word_bits / symbol_bits));
  if (wide_view == input.views.end()) return outcome;

  if (WordReader reader(input.stream, *wide_view, input.segments);
      HasFullHistogram(*wide_view, reader.word_count())) {
    FieldCounts words(*wide_view, wide_view->bits());
    CountFieldValues(reader, wide_view->bits(), words);
    TestFieldValues(*wide_view, words.fields().front(), wide_view->bits(), correction, outcome);
  }
  if (wide_view->symbols_per_word() == 1) {
    outcome.required_lengths.emplace_back(
        "a missing value", std::ceil(ComputeMissingValueWords(1 / wide_view->value_count(), wide_view->bits(),
                                                              input.level / correction)));
  }
  return outcome;
}

}  // namespace discern
