// The stages of worker/training/muon.cc, each as one kernel for all matrices. All but MuonMomentumKernel are
// for SumItems.
#pragma once

#include "worker/kernels/gpu/divisor.h"
#include "worker/kernels/gpu/float8.h"
#include "worker/kernels/gpu/specialize.h"
#include "worker/kernels/muon_constants.h"

namespace discern {

// One weight matrix, transposed if necessary so that it has at least as many rows as columns.
struct MuonMatrix {
  float* gradient;
  float* average;
  int rows;
  int columns;
  int row_stride;
  int column_stride;
  float step_size;
  // The index of its first row in MuonBatch::lookahead.
  int first_row;
};

// Scratch matrices, all with rows of one padded width. The square ones are [matrices, width, width].
struct MuonBatch {
  const MuonMatrix* matrices;
  // For each row of `lookahead`, the index of its matrix.
  const int* row_matrices;
  // X, the gradients with momentum: [all rows, width].
  float* lookahead;
  // 1 / |X|^2 for each matrix.
  float* inverse_squared_norms;
  Divisor vectors_per_row;
  Divisor width;

  // The location of one vector.
  struct RowItem {
    int matrix;
    int row;
    int column;
  };
  // Locates vector number `index` of `lookahead`.
  DISCERN_INLINE RowItem FindInRows(int index) const {
    const auto [row, vector_index] = vectors_per_row.Divide(index);
    return {row_matrices[row], row, vector_index * kVectorWidth};
  }
  // Locates vector number `index` of an array of square matrices. `row` is relative to the matrix.
  DISCERN_INLINE RowItem FindInSquares(int index) const {
    const auto [all_rows, vector_index] = vectors_per_row.Divide(index);
    const auto [matrix, row] = width.Divide(all_rows);
    return {matrix, row, vector_index * kVectorWidth};
  }

  // Returns the number of terms at (`row`, `column`) of a square product, excluding the zeros that pad a
  // smaller matrix.
  DISCERN_INLINE int GetDepth(int matrix, int row, int column) const {
    const int columns = matrices[matrix].columns;
    return row < columns && column < columns ? columns : 0;
  }

  // Returns this lane's part of the sum of left[k * left_stride] * right[k, :] over k below `depth`.
  DISCERN_INLINE Float8 Multiply(const float* left, int left_stride, const float* right, int depth, int lane,
                                 int lane_count) const {
    Float8 sum = {};
    DISCERN_UNROLL(4)
    for (int k = lane; k < depth; k += lane_count)
      sum = sum + LoadAligned(right + int64_t{k} * width.value()) * left[int64_t{k} * left_stride];
    return sum;
  }
};

// Updates the averages and writes X. For Launch, with an index for each value of X.
struct MuonMomentumKernel {
  MuonBatch batch;

  DISCERN_INLINE void operator()(int64_t index) const {
    const auto [row, column] = batch.width.Divide(static_cast<int>(index));
    const MuonMatrix matrix = batch.matrices[batch.row_matrices[row]];
    if (column >= matrix.columns) return;
    const int i = (row - matrix.first_row) * matrix.row_stride + column * matrix.column_stride;
    const float gradient = matrix.gradient[i];
    constexpr auto kOneMinusMomentum = static_cast<float>(1 - kMuonMomentum);
    const float average = matrix.average[i] + kOneMinusMomentum * (gradient - matrix.average[i]);
    matrix.average[i] = average;
    batch.lookahead[index] = average + kOneMinusMomentum * (gradient - average);
  }
};

// Computes the Gram matrix G = X'X.
struct GramKernel {
  MuonBatch batch;
  float* grams;

  DISCERN_INLINE Float8 SumTerms(int index, int lane, int lane_count) const {
    const auto [matrix, row, column] = batch.FindInSquares(index);
    const MuonMatrix& layout = batch.matrices[matrix];
    const float* x = batch.lookahead + int64_t{layout.first_row} * batch.width.value();
    const int depth = row < layout.columns && column < layout.columns ? layout.rows : 0;
    return batch.Multiply(x + row, batch.width.value(), x + column, depth, lane, lane_count);
  }
  DISCERN_INLINE void Finish(int index, float sum) const { grams[index] = sum; }
};

// Computes G / trace(G), which scales the singular values of X to at most 1, and writes
// `inverse_squared_norms`.
struct NormalizeGramKernel {
  MuonBatch batch;
  const float* grams;
  float* normalized;

  DISCERN_INLINE Float8 SumTerms(int index, int lane, int lane_count) const {
    const int width = batch.width.value();
    const float* gram = grams + int64_t{batch.FindInSquares(index).matrix} * width * width;
    float trace = 0;
    DISCERN_UNROLL(4)
    for (int k = lane; k < width; k += lane_count) trace += gram[int64_t{k} * (width + 1)];
    return MapLanes([=] { return trace; });
  }
  DISCERN_INLINE void Finish(int index, float trace) const {
    constexpr auto kMinTrace = static_cast<float>(kMuonMinNorm * kMuonMinNorm);
    const float inverse = 1 / (trace < kMinTrace ? kMinTrace : trace);
    normalized[index] = grams[index] * inverse;
    if (const auto [matrix, row, column] = batch.FindInSquares(index / kVectorWidth);
        row + column + index % kVectorWidth == 0)
      batch.inverse_squared_norms[matrix] = inverse;
  }
};

// Computes result = factor * left * right + right_factor * right + diagonal * I for the square matrices. The
// vectors below `item_count` use the `first` operands, and any others the `second`.
struct SquareProductKernel {
  struct Operands {
    const float* left = nullptr;
    const float* right = nullptr;
    float* result = nullptr;
  };

  MuonBatch batch;
  int item_count;
  Operands first;
  Operands second = {};
  float factor = 1;
  float right_factor = 0;
  float diagonal = 0;

  DISCERN_INLINE Float8 SumTerms(int index, int lane, int lane_count) const {
    const Operands operands = index < item_count ? first : second;
    const auto [matrix, row, column] = batch.FindInSquares(index < item_count ? index : index - item_count);
    const int64_t width = batch.width.value();
    const float* right = operands.right + matrix * width * width + column;
    const Float8 addend = LoadAligned(right + row * width, lane == 0) * right_factor;
    return batch.Multiply(operands.left + (matrix * width + row) * width, 1, right,
                          batch.GetDepth(matrix, row, column), lane, lane_count) *
               factor +
           addend;
  }
  DISCERN_INLINE void Finish(int index, float sum) const {
    const bool is_first = index < item_count * kVectorWidth;
    if (!is_first) index -= item_count * kVectorWidth;
    const auto [matrix, row, column] = batch.FindInSquares(index / kVectorWidth);
    (is_first ? first.result : second.result)[index] =
        sum + (row == column + index % kVectorWidth ? diagonal : 0);
  }
};

// Replaces each gradient by its step: X times its matrix in `products`, scaled by `step_size` / |X|. It has
// an item for each vector of X.
struct MuonStepKernel {
  MuonBatch batch;
  const float* products;

  DISCERN_INLINE Float8 SumTerms(int index, int lane, int lane_count) const {
    const auto [matrix, row, column] = batch.FindInRows(index);
    const int64_t width = batch.width.value();
    return batch.Multiply(batch.lookahead + row * width, 1, products + matrix * width * width + column,
                          batch.GetDepth(matrix, 0, column), lane, lane_count);
  }
  DISCERN_INLINE void Finish(int index, float sum) const {
    const auto [matrix, row, first_column] = batch.FindInRows(index / kVectorWidth);
    const int column = first_column + index % kVectorWidth;
    const MuonMatrix layout = batch.matrices[matrix];
    const float factor = layout.step_size * sqrtf(batch.inverse_squared_norms[matrix]);
    if (column < layout.columns)
      layout.gradient[(row - layout.first_row) * layout.row_stride + column * layout.column_stride] =
          factor * sum;
  }
};

}  // namespace discern
