// The element-wise part of one LSTM step, over a tile of samples.
#pragma once

#include "worker/kernels/cpu/tile_passes.h"

namespace discern::cpu {

// Rows that are `pitch` elements apart.
template <class T>
struct StridedRows {
  T* data;
  int64_t pitch;

  T* operator[](int64_t row) const { return data + row * pitch; }
  // NOLINTNEXTLINE(google-explicit-constructor): implicit, like the conversion of T* to const T*.
  operator StridedRows<const T>() const { return {data, pitch}; }
};

// The operands of one step for a tile of samples.
template <class T>
struct LstmCellTile {
  // A row for each sample and a column for each cell.
  TileSize size;
  Activation activation;
  const float* bias;
  // The result of the step's matrix product, as [sample][gate][cell].
  T* gates;
  // Null at the first step.
  const float* previous_state;
  float* state;
};

template <class T>
struct LstmCellPasses {
  // Writes the tile's `state` and `output`.
  void (*forward)(const LstmCellTile<T>&, StridedRows<T> output);
  // The output's gradient is `next_step_gradient` plus `next_layer_gradient`, whose data may be null.
  // Replaces `dstate` by the gradient of `previous_state`, and the tile's `gates` by their gradients, which
  // it also adds to `dbias`.
  void (*backward)(const LstmCellTile<T>&, StridedRows<const T> next_step_gradient,
                   StridedRows<const T> next_layer_gradient, float* dstate, float* dbias);
};

// Returns the passes for the best instruction set of this CPU.
template <class T>
const LstmCellPasses<T>& GetLstmCellPasses();

}  // namespace discern::cpu
