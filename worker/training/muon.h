#pragma once

#include <ATen/core/Tensor.h>

namespace discern {

// Updates the momentum `averages`, and replaces `gradients` by Muon's updates (Jordan et al., 2024) for a
// learning rate of 1. An update is the Nesterov momentum, approximately orthogonalized and then scaled to the
// size of Adam's updates (Liu et al., 2025). Each tensor is [matrices, rows, columns]. All matrices are
// iterated in one batch, padded to the size of the largest.
void ComputeMuonUpdates(at::TensorList gradients, at::TensorList averages);

}  // namespace discern
