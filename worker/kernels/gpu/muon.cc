#include "worker/kernels/gpu/muon.h"

#include "worker/kernels/gpu/launch.h"

namespace discern::gpu {
namespace {

// The fused products reload their operands for each vector of the result, which is faster only while launch
// overhead exceeds the arithmetic. These limit the side of a square matrix, and the total multiply-adds of
// X'X over all matrices.
constexpr int64_t kMaxWidth = 128;
constexpr int64_t kMaxGramTerms = int64_t{1} << 26;

}  // namespace

std::optional<Muon> Muon::Create(at::TensorList gradients, at::TensorList averages) {
  std::vector<MuonMatrix> matrices;
  int64_t row_count = 0;
  int64_t width = 0;
  int64_t gram_terms = 0;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const auto rows = static_cast<int>(gradients[i].size(1));
    const auto columns = static_cast<int>(gradients[i].size(2));
    const bool is_tall = rows >= columns;
    for (int64_t offset = 0; offset < gradients[i].numel(); offset += int64_t{rows} * columns) {
      matrices.push_back({.gradient = gradients[i].data_ptr<float>() + offset,
                          .average = averages[i].data_ptr<float>() + offset,
                          .rows = std::max(rows, columns),
                          .columns = std::min(rows, columns),
                          .row_stride = is_tall ? columns : 1,
                          .column_stride = is_tall ? 1 : columns,
                          .step_size = static_cast<float>(ComputeMuonStepSize(std::max(rows, columns))),
                          .first_row = static_cast<int>(row_count)});
      gram_terms += int64_t{rows} * columns * matrices.back().columns;
      row_count += matrices.back().rows;
      width = std::max<int64_t>(width, RoundUpToVectorWidth(matrices.back().columns));
    }
  }
  const int64_t matrix_count = std::ssize(matrices);
  if (matrices.empty() || width > kMaxWidth || gram_terms > kMaxGramTerms) return std::nullopt;

  std::vector<int> row_matrices;
  for (int i = 0; i < matrix_count; ++i) row_matrices.insert(row_matrices.end(), matrices[i].rows, i);
  const at::Tensor& first_gradient = gradients[0];
  Muon muon;
  muon.matrices_ = CopyToDevice<MuonMatrix>(first_gradient.device(), matrices).clone();
  muon.row_matrices_ = CopyToDevice<int>(first_gradient.device(), row_matrices).clone();
  // A smaller matrix is padded with zeros, which do not affect its result.
  muon.lookahead_ = first_gradient.new_zeros({row_count, width});
  muon.inverse_squared_norms_ = first_gradient.new_empty({matrix_count});
  muon.squares_ = first_gradient.new_empty({5, matrix_count, width, width});
  muon.batch_ = {static_cast<const MuonMatrix*>(muon.matrices_.const_data_ptr()),
                 static_cast<const int*>(muon.row_matrices_.const_data_ptr()),
                 muon.lookahead_.data_ptr<float>(),
                 muon.inverse_squared_norms_.data_ptr<float>(),
                 Divisor(width / kVectorWidth),
                 Divisor(width)};
  return muon;
}

void Muon::TakeSteps() const {
  const at::Device device = squares_.device();
  const int64_t size = squares_.stride(0);
  const auto item_count = static_cast<int>(size / kVectorWidth);
  constexpr int kLaneCount = 16;
  const auto get_square = [&](int i) { return squares_.data_ptr<float>() + i * squares_.stride(0); };
  float* gram = get_square(0);
  float* half_product = get_square(1);
  float* factor = get_square(2);
  // The product of the factors so far, and a buffer for the next one.
  float* product = get_square(3);
  float* scratch = get_square(4);

  Launch(device, lookahead_.numel(), MuonMomentumKernel{batch_});
  SumItems(device, size, 2 * kLaneCount, GramKernel{batch_, scratch});
  SumItems(device, size, kLaneCount, NormalizeGramKernel{batch_, scratch, gram});
  for (int i = 0; i < kMuonIterations; ++i) {
    // In the first iteration, the product of the factors is the factor itself.
    float* current_factor = i == 0 ? product : factor;
    SumItems(device, size, kLaneCount,
             SquareProductKernel{batch_,
                                 item_count,
                                 {gram, gram, current_factor},
                                 {},
                                 static_cast<float>(kMuonQuintic),
                                 static_cast<float>(kMuonCubic),
                                 static_cast<float>(kMuonLinear)});
    const SquareProductKernel::Operands accumulate_product = {product, current_factor, scratch};
    const SquareProductKernel::Operands multiply_gram = {current_factor, gram, half_product};
    const bool is_last = i + 1 == kMuonIterations;
    SumItems(device, i == 0 || is_last ? size : 2 * size, kLaneCount,
             SquareProductKernel{batch_, item_count, is_last ? accumulate_product : multiply_gram,
                                 accumulate_product});
    if (i > 0) std::swap(product, scratch);
    if (!is_last)
      SumItems(device, size, kLaneCount,
               SquareProductKernel{batch_, item_count, {half_product, current_factor, gram}});
  }
  SumItems(device, lookahead_.numel(), kLaneCount, MuonStepKernel{batch_, product});
}

}  // namespace discern::gpu
