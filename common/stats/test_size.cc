#include "common/stats/test_size.h"

#include <algorithm>
#include <cmath>

#include "common/stats/rank_test.h"

namespace discern {

uint32_t CountRequiredSamples(const v1::Overlap& overlap, double alpha) {
  const uint64_t size = overlap.unseen_samples();
  if (!overlap.has_unseen_ranking()) {
    // A perfect score on n fair coins has p = 2^-n.
    const auto required = static_cast<uint32_t>(std::floor(-std::log2(alpha))) + 1;
    return size < required ? required : 0;
  }
  // A perfect ranking of m among n has p = 1 / C(n, m). The tolerance keeps p = alpha from passing.
  const auto can_reach_alpha = [&](uint64_t total, uint64_t minority) {
    return ComputeLogBinomial(total, minority) > 1e-9 - std::log(alpha);
  };
  const uint64_t positive_count = overlap.unseen_ranking().positive_count();
  const uint64_t minority_count = std::min(positive_count, size - positive_count);
  if (can_reach_alpha(size, minority_count)) return 0;
  // If a class is missing, assume that the next sample would have it.
  const double size_per_minority_sample =
      minority_count > 0 ? static_cast<double>(size) / static_cast<double>(minority_count)
                         : std::max(static_cast<double>(size) + 1, 2.0);
  for (uint64_t minority = minority_count + 1;; ++minority) {
    const auto total =
        static_cast<uint64_t>(std::ceil(static_cast<double>(minority) * size_per_minority_sample));
    if (can_reach_alpha(total, minority)) return std::min<uint64_t>(total, UINT32_MAX);
  }
}

}  // namespace discern
