#include "worker/kernels/cpu/tile_cells.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "worker/kernels/cpu/tile_cells.cc"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"
#include "worker/kernels/cpu/activation-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace discern::cpu::HWY_NAMESPACE {
namespace {

// The activated gates of one vector of cells.
struct Gates {
  ActivationResult input;
  ActivationResult forget;
  ActivationResult candidate;
  ActivationResult output;
  Vector previous_state;
};

// Calls visit(io, row, first cell, Gates) for each vector of cells in `tile`. `io` is a MaskedIo.
template <class T, class Visit>
HWY_INLINE void ForEachCellVector(const LstmCellTile<T> tile, const Visit& visit) {
  const int64_t cell_count = tile.size.columns;
  for (int64_t row = 0; row < tile.size.rows; ++row) {
    const auto visit_lanes = [&](auto io, int64_t cell) HWY_ATTR {
      const auto load_gate = [&](int64_t gate) HWY_ATTR {
        return io.Get(tile.gates + (4 * row + gate) * cell_count + cell) +
               io.Get(tile.bias + gate * cell_count + cell);
      };
      visit(io, row, cell,
            Gates{EvaluateSigmoid(load_gate(0)), EvaluateSigmoid(load_gate(1)),
                  EvaluateActivation(tile.activation, load_gate(2)), EvaluateSigmoid(load_gate(3)),
                  tile.previous_state != nullptr ? io.Get(tile.previous_state + row * cell_count + cell)
                                                 : Broadcast(0)});
    };
    int64_t cell = 0;
    for (; cell + kLaneCount <= cell_count; cell += kLaneCount) visit_lanes(MaskedIo<true>{kLaneCount}, cell);
    if (cell < cell_count) visit_lanes(MaskedIo<false>{static_cast<size_t>(cell_count - cell)}, cell);
  }
}

template <class T>
HWY_FLATTEN void ForwardStep(const LstmCellTile<T>& tile, StridedRows<T> output) {
  ForEachCellVector(tile, [=](auto io, int64_t row, int64_t cell, const Gates& gates) HWY_ATTR {
    const Vector state =
        hn::MulAdd(gates.forget.value, gates.previous_state, gates.input.value * gates.candidate.value);
    io.Put(state, tile.state + row * tile.size.columns + cell);
    io.Put(gates.output.value * EvaluateActivation(tile.activation, state).value, output[row] + cell);
  });
}

template <class T>
HWY_FLATTEN void BackwardStep(const LstmCellTile<T>& tile, StridedRows<const T> next_step_gradient,
                              StridedRows<const T> next_layer_gradient, float* dstate, float* dbias) {
  const int64_t cell_count = tile.size.columns;
  ForEachCellVector(tile, [=](auto io, int64_t row, int64_t cell, const Gates& gates) HWY_ATTR {
    const int64_t index = row * cell_count + cell;
    const Vector doutput =
        io.Get(next_step_gradient[row] + cell) +
        (next_layer_gradient.data != nullptr ? io.Get(next_layer_gradient[row] + cell) : Broadcast(0));
    const ActivationResult state_activation = EvaluateActivation(tile.activation, io.Get(tile.state + index));
    const Vector state_gradient =
        hn::MulAdd(doutput * gates.output.value, state_activation.derivative, io.Get(dstate + index));
    io.Put(state_gradient * gates.forget.value, dstate + index);
    const auto store_gate_gradient = [&](int64_t gate, Vector gradient) HWY_ATTR {
      io.Put(gradient, tile.gates + (4 * row + gate) * cell_count + cell);
      io.Put(gradient + io.Get(dbias + gate * cell_count + cell), dbias + gate * cell_count + cell);
    };
    store_gate_gradient(0, state_gradient * gates.candidate.value * gates.input.derivative);
    store_gate_gradient(1, state_gradient * gates.previous_state * gates.forget.derivative);
    store_gate_gradient(2, state_gradient * gates.input.value * gates.candidate.derivative);
    store_gate_gradient(3, doutput * state_activation.value * gates.output.derivative);
  });
}

template <class T>
const LstmCellPasses<T>* GetFunctionTable() {
  static constexpr LstmCellPasses<T> kTable = {ForwardStep<T>, BackwardStep<T>};
  return &kTable;
}

}  // namespace
}  // namespace discern::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace discern::cpu {

template <class T>
const LstmCellPasses<T>& GetLstmCellPasses() {
  HWY_EXPORT_T(Tables, GetFunctionTable<T>);
  return *HWY_DYNAMIC_DISPATCH_T(Tables)();
}

template const LstmCellPasses<float>& GetLstmCellPasses();
template const LstmCellPasses<Bf16>& GetLstmCellPasses();

}  // namespace discern::cpu
#endif
