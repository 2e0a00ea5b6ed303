# Distinguishes 8 rounds of Speck32/64, in under an hour on two cores. A network with random weights learns nothing from
# 8 rounds, so the stages train on 5, 6 and 7 rounds first. The last two stages use the most probable differences
# that follow 0x00400000 after three rounds and after two.
name: speck32-8-rounds-record
seed: 1
differential:
  cipher: speck32/64
  rounds: 8
  difference: 0x00400000
  stages:
    - {rounds: 5, samples: 5e6, learning_rate: 0.01}
    - {rounds: 6, samples: 1e7, learning_rate: 0.01}
    - {rounds: 7, samples: 3e7, learning_rate: 0.005}
    - {rounds: 5, difference: 0x8000840a, samples: 8e7, learning_rate: 0.003}
    - {rounds: 6, difference: 0x81008102, samples: 1e8, learning_rate: 0.001}
model:
  resnet: {depth: 2}
training: {samples: 8e7, batch_size: 10000, learning_rate: 0.0002}
evaluation: {test_samples: 1e7, validation_samples: 2e6, validations: 1}
