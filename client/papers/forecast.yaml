# The paper's test MSE on its original and its simplified generator.
# paper.h describes the keys of this file.
name: forecast
title: Forecasting a power map's next value
scaled_down: the paper's networks train for two minutes each, in place of its three weeks and 38 hours on a GPU.
remarks: >-
  Lower is better. The simplified generator's offset and both networks' input expansions are reconstructed, since our copy
  of the paper lacks its equations. The "grids" rows are discern's own model, beside the paper's figure for that generator.
parts:
  - name: original
    about: The paper's network on its original generator.
    spec: &original
      seed: 1
      regression:
        power_map: {offset: 3.141592653589793, exponent: 5}
        sequence_length: 1e6
      training: {max_seconds: 20}
    set: {model: {forecast: {preset: original}}, training.max_seconds: 120}
    full: {training.max_seconds: 1814400}
    published: {mse: [0.00261]}
  - name: simplified
    about: The paper's network on its simplified generator.
    spec: &simplified
      seed: 1
      regression:
        power_map: {offset: 1.0471975511965976, exponent: 5}
        sequence_length: 3e6
      training: {max_seconds: 20}
    set: {model: {forecast: {preset: simplified}}, training.max_seconds: 120}
    full: {training.max_seconds: 136800}
    published: {mse: [0.00236]}
  - name: original-grids
    about: The default model on the original generator.
    spec: *original
    published: {mse: [0.00261]}
  - name: simplified-grids
    about: The default model on the simplified generator.
    spec: *simplified
    published: {mse: [0.00236]}
  - name: positive-control
    about: The logistic map, which is one smooth piece.
    spec:
      seed: 1
      regression: {logistic_map: {rate: 3.9}}
      training: {max_seconds: 5}
    expected: DISTINGUISHED
  - name: negative-control
    about: Knuth's 64-bit LCG, which has far more pieces than the sequence has points.
    spec:
      seed: 1
      regression: {lcg: {multiplier: 6364136223846793005, increment: 1442695040888963407, modulus: 0}}
      training: {max_seconds: 5}
    expected: NOT_DISTINGUISHED
