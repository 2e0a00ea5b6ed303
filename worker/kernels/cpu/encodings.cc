// The layers that encode one real number as many values.

#include <ATen/ops/empty.h>

#include "worker/kernels/cpu/layers.h"
#include "worker/kernels/cpu/tile_passes.h"
#include "worker/kernels/cpu/tiling.h"
#include "worker/kernels/differentiable_layer.h"

namespace discern::cpu {
namespace {

constexpr int64_t kRowsPerChunk = 256;

// The features of one node, as a vector that may alias floats.
using Features =
    float __attribute__((vector_size(GridsConfig::kFeatureCount * sizeof(float)), aligned(4), may_alias));

// InterpolateGrids for one batch. Its one differentiable input is the table. A level is one grid.
class CpuGrids : public DifferentiableLayer {
 public:
  CpuGrids(at::Tensor x, const GridsConfig& config, at::Tensor table)
      : x_(std::move(x)),
        table_(std::move(table)),
        cell_counts_(config.cells),
        row_count_(x_.size(0)),
        level_count_(std::ssize(cell_counts_)) {
    for (const int64_t cell_count : cell_counts_)
      first_nodes_.push_back(first_nodes_.back() + cell_count + 1);
    TORCH_CHECK(table_.is_contiguous() && table_.numel() == first_nodes_.back() * GridsConfig::kFeatureCount);
  }

  at::Tensor Forward() override {
    const at::Tensor y = at::empty({row_count_, level_count_ * GridsConfig::kFeatureCount}, at::kFloat);
    const auto* nodes = static_cast<const Features*>(table_.const_data_ptr());
    auto* out = static_cast<Features*>(y.data_ptr());
    at::parallel_for(0, row_count_, kRowsPerChunk, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin; first < end; first += kRowsPerChunk) {
        for (int64_t level = 0; level < level_count_; ++level) {
          ForEachGridPoint(level, first, std::min(first + kRowsPerChunk, end),
                           [&](int64_t output_index, int64_t node, float fraction) {
                             out[output_index] = nodes[node] + fraction * (nodes[node + 1] - nodes[node]);
                           });
        }
      }
    });
    return y;
  }

  // Each thread takes entire grids, so that no two threads add to the same node.
  std::vector<at::Tensor> Backward(const at::Tensor& dy, bool /*needs_input_gradient*/) override {
    const at::Tensor dtable = at::empty(table_.sizes(), at::kFloat);
    auto* nodes = static_cast<Features*>(dtable.data_ptr());
    const auto* gradients = static_cast<const Features*>(dy.const_data_ptr());
    at::parallel_for(0, level_count_, 1, [&](int64_t begin, int64_t end) {
      std::fill(nodes + first_nodes_[begin], nodes + first_nodes_[end], Features{});
      for (int64_t first = 0; first < row_count_; first += kRowsPerChunk) {
        for (int64_t level = begin; level < end; ++level) {
          ForEachGridPoint(level, first, std::min(first + kRowsPerChunk, row_count_),
                           [&](int64_t output_index, int64_t node, float fraction) {
                             nodes[node] += (1 - fraction) * gradients[output_index];
                             nodes[node + 1] += fraction * gradients[output_index];
                           });
        }
      }
    });
    return {dtable};
  }

 private:
  // For each row from `begin` to before `end`, finds the cell of grid `level` that contains x, and calls
  // visit(index in the output, the cell's left node, x's offset in the cell from 0 to 1).
  template <class Visit>
  void ForEachGridPoint(int64_t level, int64_t begin, int64_t end, const Visit& visit) const {
    const auto* x = x_.const_data_ptr<double>();
    const int64_t cell_count = cell_counts_[level];
    const int64_t first_node = first_nodes_[level];
    const int64_t level_count = level_count_;
    for (int64_t row = begin; row < end; ++row) {
      const double coordinate = x[row] * static_cast<double>(cell_count);
      const int64_t cell = std::clamp<int64_t>(static_cast<int64_t>(coordinate), 0, cell_count - 1);
      visit(row * level_count + level, first_node + cell,
            static_cast<float>(coordinate - static_cast<double>(cell)));
    }
  }

  const at::Tensor x_;
  const at::Tensor table_;
  const std::vector<int64_t> cell_counts_;
  const int64_t row_count_;
  const int64_t level_count_;
  // Each grid's first row in the table, and then the table's row count.
  std::vector<int64_t> first_nodes_ = {0};
};

}  // namespace

at::Tensor ApplyExpansion(const at::Tensor& x, ExpansionConfig config, at::ScalarType type) {
  const at::Tensor y = at::empty({x.size(0), config.count}, type);
  const at::Tensor input = x.contiguous();
  DispatchElementType(y, [&]<class T>(T) {
    at::parallel_for(0, x.size(0), kRowsPerChunk, [&, out = Matrix<T>(y)](int64_t begin, int64_t end) {
      GetTilePasses<T>().expand(config, end - begin, input.const_data_ptr<double>() + begin, out[{begin, 0}]);
    });
  });
  return y;
}

at::Tensor InterpolateGrids(const at::Tensor& x, const GridsConfig& config, const at::Tensor& table) {
  return ApplyWithAutograd(std::make_unique<CpuGrids>(x.contiguous(), config, table), {table});
}

}  // namespace discern::cpu
