# One point of MIND-Crypt's search space, with every CNN hyperparameter of its Tables 1 and 2.
seed: 1
indistinguishability: {cipher: speck32/64, rounds: 5, mode: cbc}
model:
  cnn:
    layers: 2
    filters: 32
    kernel_size: 5
    stride: 2
    pool_size: 2
    pool_stride: 2
    activation: elu
    dropout: 0.1
    dense_layers: 2
    dense: 256
    dense_activation: selu
    dense_dropout: 0.2
training:
  samples: 1e5
  reuse_samples: true
  epochs: 100
  batch_size: 512
  optimizer: nadam
  learning_rate: 1e-3
  schedule: {inverse_time: {decay: 0.1}}
  patience: 5
evaluation: {every_epochs: 1, test_samples: 1e5}
