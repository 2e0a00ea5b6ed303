// The element-wise passes of the fused layers, over a tile of samples that fits in cache. A name such as `dz`
// is the loss's gradient with respect to `z`.
#pragma once

#include <cstdint>
#include <type_traits>

#include "common/models/layer_configs.h"
#include "hwy/base.h"
#include "worker/kernels/dropout.h"

namespace discern::cpu {

using Bf16 = hwy::bfloat16_t;

// A bf16 dot product sums two terms per lane, so its operands hold groups of two rows, interleaved in 32-bit
// words. With float, a group is one row.
template <class T>
inline constexpr int64_t kRowsPerGroup = std::is_same_v<T, Bf16> ? 2 : 1;

template <class T>
constexpr int64_t CountRowGroups(int64_t rows) {
  return (rows + kRowsPerGroup<T> - 1) / kRowsPerGroup<T>;
}

// Returns the distance between row groups, in 32-bit words. A matrix product reads down a strip of 32
// columns. If the pitch is an odd number of strips, its cache lines map to all sets of the L1 cache.
constexpr int64_t ComputePitch(int64_t columns) {
  return columns <= 16 ? 16 : (((columns + 31) / 32) | 1) * 32;
}

// The size of a contiguous row-major matrix.
struct TileSize {
  int64_t rows;
  int64_t columns;
};

// value * scale + shift, with an entry for each column.
struct Affine {
  const float* scale;
  const float* shift;
};

// activation(norm(z)).
struct NormActivation {
  Affine norm;
  Activation activation;
};

// Two arrays of running sums, each with an entry for each column.
struct MomentSums {
  float* first;
  float* second;
};

// The passes of one instruction set. T is float or Bf16. `skip` may be null, or equal to the output.
template <class T>
struct TilePasses {
  // Rounds `count` floats to T.
  void (*convert)(int64_t count, const float* in, T* out);
  // y = activation(norm(z)) + skip.
  void (*activate)(TileSize, const T* z, NormActivation, const T* skip, T* y);
  // Adds g and g z to `sums`, where g = dy * activation'(norm(z)) is the gradient of norm(z).
  void (*add_gradient_moments)(TileSize, const T* dy, const T* z, NormActivation, MomentSums sums);
  // dz = g * norm.scale, plus correction(z) unless `correction` is null.
  void (*backpropagate_norm_activation)(TileSize, const T* dy, const T* z, NormActivation,
                                        const Affine* correction, T* dz);
  // The backward pass of y = norm(z), z = relu(sum) + skip. Writes dz = dy * norm.scale + correction(z) to
  // `dskip` unless that is null, writes `dsum`, and adds the column sums of `dsum` to `dbias`. `dskip` may
  // equal `z`.
  void (*backpropagate_relu_norm)(TileSize, const T* dy, const T* z, const T* skip, Affine norm,
                                  Affine correction, T* dskip, T* dsum, float* dbias);
  // out = dropout(in) + skip.
  void (*drop)(int64_t count, Dropout, const T* in, const T* skip, T* out);
  // Selects the largest z of each pooling window, or the smallest in a channel whose `scale` is negative. A
  // null `scale` counts as positive.
  void (*pool)(const ConvBlockConfig&, int64_t rows, const T* z, const float* scale, T* pooled);
  // dz = correction(z), plus `dpooled` of each window that selected that z. A tie goes to the first z.
  void (*unpool)(const ConvBlockConfig&, int64_t rows, const T* z, const T* pooled, const T* dpooled,
                 Affine correction, T* dz);
  // Writes the expansion of x[row] to each row of `out`.
  void (*expand)(ExpansionConfig, int64_t rows, const double* x, T* out);
  // out[row] = bias + the sum of x[row][column] weights[column].
  void (*project)(TileSize, const T* x, const float* weights, float bias, float* out);
  // The backward pass of `project`: writes `dx` and adds to `dweights`.
  void (*backpropagate_projection)(TileSize, const T* x, const float* weights, const float* dout, T* dx,
                                   float* dweights);
  // out[row group][column][row in group] = in[row][column], with zeros for a missing last row. The groups are
  // ComputePitch(columns) words apart.
  void (*group_rows)(TileSize, const T* in, float* out);
  // out[column][row] = in[row][column], for any 32-bit words. The rows of `out` are ComputePitch(rows) apart.
  void (*transpose)(TileSize, const float* in, float* out);
};

// Returns the passes for the best instruction set of this CPU.
template <class T>
const TilePasses<T>& GetTilePasses();

}  // namespace discern::cpu
