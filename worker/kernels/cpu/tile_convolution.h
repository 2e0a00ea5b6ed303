// Convolutions of a tile of samples. Each applies its element-wise epilogue while the sums are in registers.
//
// A sample is a row of [position][channel]. The inputs of one output position are then adjacent columns, so
// each position is one small matrix product, with no copy and no multiplication by padding.
#pragma once

#include <cstdint>

#include "worker/kernels/cpu/convolution_shape.h"
#include "worker/kernels/cpu/prefetcher.h"
#include "worker/kernels/cpu/tile_passes.h"

namespace discern::cpu {

// The operands of a convolution: `rows` samples at `x`, and a kernel in the layout of PackKernel.
template <class T>
struct Convolution {
  const ConvolutionShape& shape;
  int64_t rows;
  const T* x;
  const float* packed;
};

// The block whose output a backward convolution computes the gradient of. `channels` must divide that
// convolution's output channels. The gradient counts toward `sums` where norm(z) > 0.
template <class T>
struct PreviousBlock {
  int64_t channels;
  const T* z;
  Affine norm;
  MomentSums sums;
};

// The convolutions of one instruction set. T is float or Bf16. With Bf16, both channel counts must be even.
// `skip` may be null, or equal to the output.
template <class T>
struct TileConvolutions {
  // y = convolution + skip.
  void (*convolve)(const Convolution<T>&, const T* skip, T* y, Prefetcher&);
  // y = relu(norm(convolution)) + skip.
  void (*convolve_relu)(const Convolution<T>&, Affine norm, const T* skip, T* y);
  // z = convolution, and adds z - pivot and its square to `sums`. With Bf16, the pivot is 0 and is not read.
  void (*convolve_with_moments)(const Convolution<T>&, T* z, const float* pivot, MomentSums sums,
                                Prefetcher&);
  // As convolve_with_moments, with z = relu(convolution + bias) + skip.
  void (*convolve_relu_with_moments)(const Convolution<T>&, const float* bias, const T* skip, T* z,
                                     const float* pivot, MomentSums sums, Prefetcher&);
  // dx = convolution + skip, fused with the previous block's TilePasses::add_gradient_moments of dx.
  void (*convolve_with_gradient_moments)(const Convolution<T>&, const T* skip, T* dx, const PreviousBlock<T>&,
                                         Prefetcher&);
  // Adds the kernel's gradient for `rows` samples to `gradient`. `x` and `dz` are in the layout of
  // TilePasses::group_rows.
  void (*add_kernel_gradient)(const ConvolutionShape&, int64_t rows, const float* x, const float* dz,
                              float* gradient, Prefetcher&);
};

// Returns the convolutions for the best instruction set of this CPU.
template <class T>
const TileConvolutions<T>& GetTileConvolutions();

}  // namespace discern::cpu
