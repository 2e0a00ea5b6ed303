# Trains for 8 rounds in stages, starting from fewer rounds. The last stage uses the most probable difference after
# three rounds. A network with random weights learns nothing from that stage, so it follows the 7-round stage.
name: speck32-8-rounds
seed: 1
differential:
  cipher: speck32/64
  rounds: 8
  stages:
    - {rounds: 6, samples: 5e6}
    - {rounds: 7, samples: 1e7}
    - {rounds: 5, difference: 0x8000840a, samples: 1e7}
training: {samples: 1e7, learning_rate: 0.0005}
