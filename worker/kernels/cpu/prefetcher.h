#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace discern::cpu {

// Prefetches the next tile during the matrix products of the current one, which leave the memory system idle.
// It issues one prefetch per term of a product, since a core drops most of a burst of prefetches.
class Prefetcher {
 public:
  // The next address to prefetch, and the distance to the one after it.
  struct PrefetchCursor {
    uintptr_t address;
    size_t step;

    void PrefetchNext() {
      __builtin_prefetch(std::bit_cast<const void*>(address), /*rw=*/0, /*locality=*/2);
      address += step;
    }
  };

  // The prefetches are divided among `product_count` matrix products, each of which calls SetTermCount.
  explicit Prefetcher(int64_t product_count = 1) : product_count_(product_count) {}

  // Adds a memory range to prefetch. Ranges beyond the capacity of `ranges_` are ignored.
  void Add(const void* data, size_t bytes) {
    if (bytes == 0 || range_count_ == ranges_.size()) return;
    ranges_[range_count_++] = {std::bit_cast<uintptr_t>(data), std::bit_cast<uintptr_t>(data) + bytes};
    total_bytes_ += static_cast<int64_t>(bytes);
  }

  // Spreads one product's part of the bytes over its `term_count` terms. The rate is raised by 1/8, since
  // each range's last cursor runs past its end.
  void SetTermCount(int64_t term_count) {
    bytes_per_term_ = total_bytes_ / product_count_ * 9 / 8 / term_count + 1;
  }

  // Returns a cursor for the next `term_count` terms, each of which calls PrefetchNext. If no range remains,
  // the cursor stays on this object, which is already in cache.
  PrefetchCursor TakeCursor(int64_t term_count) {
    if (range_count_ == 0) return {std::bit_cast<uintptr_t>(this), 0};
    Range& range = ranges_[range_count_ - 1];
    PrefetchCursor cursor = {range.begin, std::min(bytes_per_term_, kCacheLineBytes)};
    range.begin += bytes_per_term_ * term_count;
    if (range.begin >= range.end) --range_count_;
    // A narrow product has fewer terms than there are cache lines, so prefetch the excess now.
    if (bytes_per_term_ > kCacheLineBytes) {
      while (cursor.address + kCacheLineBytes * term_count < std::min(range.begin, range.end))
        cursor.PrefetchNext();
    }
    return cursor;
  }

 private:
  static constexpr size_t kCacheLineBytes = 64;

  struct Range {
    uintptr_t begin;
    uintptr_t end;
  };

  std::array<Range, 8> ranges_;
  size_t range_count_ = 0;
  int64_t total_bytes_ = 0;
  int64_t product_count_;
  size_t bytes_per_term_ = 0;
};

}  // namespace discern::cpu
