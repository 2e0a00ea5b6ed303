#include "worker/kinds/prediction/stream_scanner.h"

#include <algorithm>
#include <bit>

#include "worker/runtime/watchdog.h"

namespace discern {

IndexRange StreamScanner::ExtendMatch(uint64_t position, uint64_t distance, IndexRange limits) {
  const auto read_difference = [&](uint64_t first, int count) {
    RecordRead(2 * sizeof(uint64_t));
    return ReadBits(words_, first, count) ^ ReadBits(words_, first - distance, count);
  };
  IndexRange match = {position, position};
  for (uint64_t difference = 0; difference == 0 && match.end < limits.end;) {
    const auto count = static_cast<int>(std::min<uint64_t>(64, limits.end - match.end));
    difference = read_difference(match.end, count);
    match.end += std::countl_zero(difference) - (64 - count);
  }
  for (uint64_t difference = 0; difference == 0 && match.begin > limits.begin;) {
    const auto count = static_cast<int>(std::min<uint64_t>(64, match.begin - limits.begin));
    difference = read_difference(match.begin - count, count);
    match.begin -= std::min(std::countr_zero(difference), count);
  }
  return match;
}

void StreamScanner::ReleasePages() {
  bytes_since_release_ = 0;
  if (stream_.words(stream_.count()).size_bytes() > kBytesBetweenReleases) stream_.ReleasePages();
  ReportProgress();
}

}  // namespace discern
