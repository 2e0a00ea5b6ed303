# Gohr's published network and training settings (ePrint 2019/037). The whole run takes about six hours on two cores.
name: gohr-5-rounds
seed: 1
differential:
  cipher: speck32/64
  rounds: 5
  difference: 0x00400000
  features: raw
model:
  resnet: {depth: 10}
training:
  samples: 1e7
  reuse_samples: true
  epochs: 200
  batch_size: 5000
  loss: mse
  optimizer: adam
  l2: 1e-5
  learning_rate: 2e-3
  schedule:
    cyclic: {epochs: 10, final_rate: 1e-4}
evaluation: {validation_samples: 1e6, test_samples: 1e6}
