# The MIND-Crypt paper's LSTM, for one entry of its accuracy table. Expect NOT_DISTINGUISHED.
seed: 1
indistinguishability: {cipher: simon32/64, rounds: 5, mode: ofb}
model:
  lstm: {layers: 2, cells: 200, bidirectional: false, dense: [256]}
training: {samples: 102_400, epochs: 1, batch_size: 512}
evaluation: {test_samples: 10_000}
