# Accuracy by round for two ciphers, with a small training budget. `discern report ID --out rounds.html` plots it.
seed: 1
differential: {}
training: {samples: 1e6}
evaluation: {test_samples: 2e4}
sweep:
  grid:
    differential.cipher: [speck32/64, simon32/64]
    differential.rounds: [4, 5, 6, 7, 8]
