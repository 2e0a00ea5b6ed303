#include "client/input/range_option.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/schema/field_error.h"

namespace discern {
namespace {

using TextPair = std::pair<std::string_view, std::string_view>;

bool ParseRangeEnd(std::string_view text, absl::int128& value) {
  const bool is_valid =
      text.contains("0x") ? absl::SimpleHexAtoi(text, &value) : absl::SimpleAtoi(text, &value);
  return is_valid && value >= INT64_MIN && value <= UINT64_MAX;
}

}  // namespace

absl::StatusOr<IntegerRange> ParseIntegerRange(std::string_view text) {
  const auto [ends, step] = TextPair(absl::StrSplit(text, absl::MaxSplits('/', 1)));
  const auto [low, high] = TextPair(absl::StrSplit(ends, absl::MaxSplits("..", 1)));
  IntegerRange range = {};
  if (ParseRangeEnd(low, range.low) && ParseRangeEnd(high, range.high) &&
      (step.empty() || absl::SimpleAtoi(step, &range.step)) && range.step > 0 &&
      range.high - range.low >= range.step && range.high - range.low <= UINT64_MAX)
    return range;
  return FieldError("range",
                    "must be LOW..HIGH or LOW..HIGH/STEP, with whole numbers and LOW below HIGH, not " +
                        QuoteForMessage(text));
}

absl::StatusOr<RealRange> ParseRealRange(std::string_view text) {
  const auto [low, high] = TextPair(absl::StrSplit(text, absl::MaxSplits("..", 1)));
  RealRange range;
  if (absl::SimpleAtod(low, &range.low) && absl::SimpleAtod(high, &range.high) && range.low < range.high &&
      std::isnormal(range.high - range.low))
    return range;
  return FieldError("range",
                    "must be LOW..HIGH for reals, with LOW below HIGH, not " + QuoteForMessage(text));
}

}  // namespace discern
