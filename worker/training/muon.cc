#include "worker/training/muon.h"

#include <ATen/ops/_foreach_lerp.h>

#include "worker/kernels/muon_constants.h"

namespace discern {
namespace {

// Returns, for each Gram matrix X'X in `grams`, the matrix Q for which XQ is the result of all Newton-Schulz
// iterations on X. Overwrites `grams`. For a tall X, X'X is much smaller than X, but it squares the condition
// number, so the products need full float32 precision.
at::Tensor ComputeOrthogonalizers(at::Tensor grams) {
  const at::Tensor squared_norms =
      grams.diagonal(0, 1, 2).sum(1).clamp_min_(kMuonMinNorm * kMuonMinNorm).view({-1, 1, 1});
  grams.div_(squared_norms);
  at::Tensor products;
  for (int i = 0; i < kMuonIterations; ++i) {
    const at::Tensor factors = grams.baddbmm(grams, grams, kMuonCubic, kMuonQuintic);
    factors.diagonal(0, 1, 2).add_(kMuonLinear);
    products = i == 0 ? factors : products.bmm(factors);
    if (i + 1 < kMuonIterations) grams = factors.bmm(grams).bmm(factors);
  }
  return products.mul_(squared_norms.rsqrt_());
}

at::Tensor TransposeIfWide(const at::Tensor& matrices) {
  return matrices.size(1) >= matrices.size(2) ? matrices : matrices.mT();
}

}  // namespace

void ComputeMuonUpdates(at::TensorList gradients, at::TensorList averages) {
  at::_foreach_lerp_(averages, gradients, 1 - kMuonMomentum);
  std::vector<at::Tensor> lookahead = at::_foreach_lerp(gradients, averages, kMuonMomentum);
  std::vector<int64_t> first_matrix_indices = {0};
  int64_t max_column_count = 0;
  for (at::Tensor& matrices : lookahead) {
    matrices = TransposeIfWide(matrices);
    first_matrix_indices.push_back(first_matrix_indices.back() + matrices.size(0));
    max_column_count = std::max(max_column_count, matrices.size(2));
  }
  // Returns the part of `padded` that belongs to tensor i. The zero padding does not affect the products in
  // that part.
  const auto slice_padded = [&](const at::Tensor& padded, size_t i) {
    return padded.slice(0, first_matrix_indices[i], first_matrix_indices[i + 1])
        .slice(1, 0, lookahead[i].size(2))
        .slice(2, 0, lookahead[i].size(2));
  };
  const at::Tensor grams =
      lookahead[0].new_zeros({first_matrix_indices.back(), max_column_count, max_column_count});
  for (size_t i = 0; i < lookahead.size(); ++i)
    slice_padded(grams, i).baddbmm_(lookahead[i].mT(), lookahead[i], 0);
  const at::Tensor orthogonalizers = ComputeOrthogonalizers(grams);
  for (size_t i = 0; i < lookahead.size(); ++i)
    TransposeIfWide(gradients[i])
        .baddbmm_(lookahead[i], slice_padded(orthogonalizers, i), 0,
                  ComputeMuonStepSize(lookahead[i].size(1)));
}

}  // namespace discern
