# One round of Speck followed by one of Simon, against random bits, with new pairs in each step. Expect DISTINGUISHED.
seed: 1
siamese:
  first:
    cipher: {name: speck32/64, rounds: 1, keys: fixed, plaintexts: counter, then: {name: simon32/64, rounds: 1}}
  second: random
training: {samples: 5e5}
