// Maps values of a known distribution to symbols that are uniform and independent if the values are as
// expected. Nothing here infers the distribution.
#pragma once

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "client/input/value_stats.h"

namespace discern {

struct Symbols {
  // Unsigned, from 0 to `max_symbol`.
  Values values;
  uint64_t max_symbol;
};

// Keeps `bits` bits above the low `shift`. With `is_signed`, values are in two's complement.
Symbols EncodeBits(Values integers, int bits, int shift, bool is_signed);

// For integers that are uniform over `low`, `low` + `step` and so on up to `high`, a span below 2^64.
Symbols EncodeRange(Values integers, absl::int128 low, absl::int128 high, uint64_t step);

struct RealRange {
  double low = 0;
  double high = 1;
};

// Keeps the first `bits` bits of each real's position in `range`. Reals that were rounded to multiples of
// `resolution` are spread over that interval if `is_dithered`, and otherwise count as its upper end.
Symbols EncodeReals(Values reals, RealRange range, int bits, double resolution, bool is_dithered);

// For reals that are k / `denominator` of the way through `range`, or with `is_centered`, (k + 0.5) /
// `denominator`.
absl::StatusOr<Symbols> EncodeFractions(Values reals, RealRange range, uint64_t denominator,
                                        bool is_centered);

// For values that are uniform over those that occur.
absl::StatusOr<Symbols> EncodeChoice(Values values);

// For independent values of any distribution: a symbol is the value's quantile.
absl::StatusOr<Symbols> EncodeQuantiles(Values values, const ValueSample& sample);

}  // namespace discern
