// Splits a batch into one partition per thread, and each partition into tiles that fit in a core's own cache.
#pragma once

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <vector>

#include "worker/kernels/cpu/prefetcher.h"

namespace discern::cpu {

// Consecutive samples of a batch.
struct RowRange {
  int64_t first = 0;
  int64_t count = 0;
};

// A contiguous tensor, accessed as a matrix with a row for each sample. A default-constructed one is absent,
// and its row pointers are null.
template <class T>
class Matrix {
 public:
  Matrix() = default;
  explicit Matrix(const at::Tensor& tensor)
      : tensor_(tensor), data_(static_cast<T*>(tensor.data_ptr())), columns_(tensor.size(1)) {}

  const at::Tensor& tensor() const { return tensor_; }
  bool exists() const { return data_ != nullptr; }
  T* operator[](RowRange rows) const { return data_ + rows.first * columns_; }
  void Prefetch(RowRange rows, Prefetcher& prefetcher) const {
    prefetcher.Add((*this)[rows], rows.count * columns_ * sizeof(T));
  }

 private:
  at::Tensor tensor_;
  T* data_ = nullptr;
  int64_t columns_ = 0;
};

// Calls visit(tile, next tile) for each of `tiles`. The last tile's next tile is empty.
template <class Visit>
void ForEachTileWithNext(const std::vector<RowRange>& tiles, const Visit& visit) {
  for (size_t i = 0; i < tiles.size(); ++i) visit(tiles[i], i + 1 < tiles.size() ? tiles[i + 1] : RowRange());
}

inline constexpr int64_t kSubtileRows = 8;
// The rows per tile if ConvolutionShape::is_large(). The kernel does not fit in the L2 cache, but the tile
// must.
template <class T>
inline constexpr int64_t kLargeTileRows = 512 / sizeof(T);

// Calls visit(subtile, its row offset in `tile`) for each kSubtileRows rows of `tile`, so that consecutive
// passes find each other's output in the L1 cache.
template <class Visit>
void ForEachSubtile(RowRange tile, const Visit& visit) {
  for (int64_t row_offset = 0; row_offset < tile.count; row_offset += kSubtileRows) {
    visit(RowRange{tile.first + row_offset, std::min(kSubtileRows, tile.count - row_offset)}, row_offset);
  }
}

// Runs parallel passes over the rows of one batch. Not thread-safe.
class Tiling {
 public:
  explicit Tiling(int64_t row_count)
      : row_count_(row_count),
        partition_count_(std::clamp<int64_t>(row_count / kMinPartitionRows, 1, at::get_num_threads())) {}

  int64_t partition_count() const { return partition_count_; }

  // Calls visit(partition, tiles) for each partition in parallel, with tiles of up to `tile_rows` rows. Each
  // call reverses the previous call's order of tiles, so that it starts on rows that are still in cache.
  template <class Visit>
  void ParallelForTiles(int64_t tile_rows, const Visit& visit) {
    is_descending_ = !is_descending_;
    at::parallel_for(0, partition_count_, 1, [&](int64_t first_partition, int64_t end_partition) {
      for (int64_t partition = first_partition; partition < end_partition; ++partition) {
        const int64_t end = row_count_ * (partition + 1) / partition_count_;
        std::vector<RowRange> tiles;
        for (int64_t row = row_count_ * partition / partition_count_; row < end; row += tile_rows) {
          tiles.push_back({row, std::min(tile_rows, end - row)});
        }
        if (is_descending_) std::ranges::reverse(tiles);

        visit(partition, tiles);
      }
    });
  }

  // As ParallelForTiles, but calls visit(partition, tiles, sum), where `sum` is the partition's own zeroed
  // float array of `sizes`. Returns the total of those arrays.
  template <class Visit>
  at::Tensor ParallelReduceTiles(int64_t tile_rows, at::IntArrayRef sizes, const Visit& visit) {
    std::vector<at::Tensor> partial_sums(partition_count_);
    for (at::Tensor& partial_sum : partial_sums) partial_sum = at::empty(sizes, at::kFloat);
    ParallelForTiles(tile_rows, [&](int64_t partition, const std::vector<RowRange>& tiles) {
      std::fill_n(partial_sums[partition].data_ptr<float>(), partial_sums[partition].numel(), 0.0F);
      visit(partition, tiles, partial_sums[partition].data_ptr<float>());
    });
    for (int64_t partition = 1; partition < partition_count_; ++partition)
      partial_sums[0] += partial_sums[partition];
    return partial_sums[0];
  }

 private:
  static constexpr int64_t kMinPartitionRows = 32;

  int64_t row_count_;
  int64_t partition_count_;
  bool is_descending_ = true;
};

}  // namespace discern::cpu
