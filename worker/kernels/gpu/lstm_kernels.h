// The element-wise part of one LSTM step. Both kernels are for Launch, with an index for each cell of each
// sample.
#pragma once

#include "worker/kernels/gpu/activation.h"
#include "worker/kernels/gpu/divisor.h"

namespace discern {

// The operands of one step, which its forward and backward kernels share.
struct LstmStep {
  // One cell's activated gates and new state.
  struct Cell {
    ActivationResult input;
    ActivationResult forget;
    ActivationResult candidate;
    ActivationResult output;
    float state;
  };

  Divisor cells;
  Activation activation;
  const float* bias;
  // The result of the step's matrix product, with a position for each of the four gates.
  TensorView gates;
  const float* previous_states;

  DISCERN_INLINE TensorIndex ComputeIndex(int64_t i) const {
    const auto [sample, cell] = cells.Divide(static_cast<int>(i));
    return {sample, 0, cell};
  }

  DISCERN_INLINE Cell ComputeCell(int64_t i) const {
    const TensorIndex index = ComputeIndex(i);
    float sums[4];
    for (int gate = 0; gate < 4; ++gate)
      sums[gate] = gates.Get(index.WithPosition(gate)) + bias[gate * cells.value() + index.channel];
    Cell cell = {EvaluateActivation(Activation::kSigmoid, sums[0]),
                 EvaluateActivation(Activation::kSigmoid, sums[1]), EvaluateActivation(activation, sums[2]),
                 EvaluateActivation(Activation::kSigmoid, sums[3]), 0};
    cell.state = cell.forget.value * previous_states[i] + cell.input.value * cell.candidate.value;
    return cell;
  }
};

// Writes the step's `states` and `outputs`.
struct LstmCellForward {
  LstmStep step;
  float* states;
  TensorView outputs;

  DISCERN_INLINE void operator()(int64_t i) const {
    const LstmStep::Cell cell = step.ComputeCell(i);
    states[i] = cell.state;
    outputs.Put(step.ComputeIndex(i),
                cell.output.value * EvaluateActivation(step.activation, cell.state).value);
  }
};

// Overwrites step.gates with their gradients. Replaces `state_gradients`, those of this step's states, by
// those of the previous step's.
struct LstmCellBackward {
  LstmStep step;
  // The two terms of the output's gradient. Either may be absent.
  TensorView next_layer_gradient;
  TensorView next_step_gradient;
  float* state_gradients;

  DISCERN_INLINE void operator()(int64_t i) const {
    const TensorIndex index = step.ComputeIndex(i);
    const float gradient = (next_layer_gradient.exists() ? next_layer_gradient.Get(index) : 0) +
                           (next_step_gradient.exists() ? next_step_gradient.Get(index) : 0);
    const LstmStep::Cell cell = step.ComputeCell(i);
    const ActivationResult state_activation = EvaluateActivation(step.activation, cell.state);
    const float state_gradient =
        state_gradients[i] + gradient * cell.output.value * state_activation.derivative;
    step.gates.Put(index.WithPosition(0), state_gradient * cell.candidate.value * cell.input.derivative);
    step.gates.Put(index.WithPosition(1), state_gradient * step.previous_states[i] * cell.forget.derivative);
    step.gates.Put(index.WithPosition(2), state_gradient * cell.input.value * cell.candidate.derivative);
    step.gates.Put(index.WithPosition(3), gradient * state_activation.value * cell.output.derivative);
    state_gradients[i] = state_gradient * cell.forget.value;
  }
};

}  // namespace discern
