# Reaches the published accuracy for 7 rounds of Speck32/64, in an hour on two cores.
name: speck32-7-rounds-record
seed: 1
differential: {cipher: speck32/64, rounds: 7, difference: 0x00400000}
model:
  resnet: {depth: 3, dense: [128, 128]}
training: {max_seconds: 3480, batch_size: 8000}
evaluation: {test_samples: 1e7, validation_samples: 1e6, validations: 4}
