#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "worker/kernels/gpu/muon_kernels.h"

namespace discern::gpu {

// A fused ComputeMuonUpdates (worker/training/muon.h) that needs 18 kernel launches for any number of
// matrices.
class Muon {
 public:
  // Takes the arguments of ComputeMuonUpdates, whose memory must outlive the result. Returns nullopt if there
  // are no matrices, or if they are large enough that LibTorch's matrix products are faster.
  static std::optional<Muon> Create(at::TensorList gradients, at::TensorList averages);

  // Updates the averages, and replaces each gradient by its step.
  void TakeSteps() const;

 private:
  Muon() = default;

  // The memory that `batch_` points into.
  at::Tensor matrices_;
  at::Tensor row_matrices_;
  at::Tensor lookahead_;
  at::Tensor inverse_squared_norms_;
  // Five arrays of square matrices.
  at::Tensor squares_;
  MuonBatch batch_ = {};
};

}  // namespace discern::gpu
