# Predicts a generator's next output. Both the network and a linear recurrence predict every bit correctly.
name: xorshift128
seed: 1
prediction:
  generator: {name: xorshift128}
training: {max_seconds: 120}
