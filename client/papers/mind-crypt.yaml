# The paper's Tables 3 and 4, and its memorization study in Section 7.
# paper.h describes the keys of this file.
name: mind-crypt
title: MIND-Crypt, on the indistinguishability of Speck and Simon
scaled_down: >-
  the ResNet has one block and 1e6 samples, for ten blocks and 200 epochs of 1e7. Each other cell searches 3 points of the
  optimizer and rate alone, on the smallest network of Table 1, for 100 points of the whole space; they train once on 2e5
  samples (CNN) or 1e4 (LSTM, BiLSTM). Tests have 1e5 or 2e4 samples, for 1e6.
remarks: >-
  "rounds=default" is the full cipher. With a hidden uniform IV, 0.5 is forced for any cipher, so agreement in Tables 3 and
  4 says nothing of Speck or Simon. The LSTMs have an easier control, since 1e5 samples are too few for them to learn the
  one with a visible IV. The paper's 0.5053 for Simon in OFB does not fit its own rates, whose mean is 0.5004. It does not
  name the network of its memorization study; ours are MLPs.
parts:
  - name: resnet
    about: Tables 3 and 4, for Gohr's ResNet.
    spec: &cells
      seed: 1
      indistinguishability: {messages: [0x00000000, 0x00000001]}
      evaluation: {test_samples: 1e5}
      sweep:
        grid:
          indistinguishability.cipher: [speck32/64, simon32/64]
          indistinguishability.mode: [cbc, cfb, ofb, ctr]
          indistinguishability.rounds: [5, null]
    set: {model: {resnet: {depth: 1}}, training: {samples: 1e6}}
    full:
      model: {resnet: {depth: 10}}
      training:
        samples: 1e7
        reuse_samples: true
        epochs: 200
        batch_size: 5000
        loss: mse
        optimizer: adam
        l2: 1e-5
        learning_rate: 2e-3
        schedule: {cyclic: {epochs: 10, final_rate: 1e-4}}
      evaluation: {validation_samples: 1e6, test_samples: 1e6}
    published:
      accuracy: [0.5000, 0.5000, 0.5003, 0.4997, 0.5000, 0.5000, 0.4993, 0.5000,
                 0.5002, 0.5000, 0.5000, 0.4999, 0.5053, 0.5000, 0.4993, 0.5002]
    published_samples: 1e6
  - name: cnn
    about: Tables 3 and 4, for the CNN, with a search in each cell.
    spec: *cells
    set:
      model: {cnn: {layers: 2, filters: 32, dense: 256}}
      training: {samples: 2e5, batch_size: 256}
      sweep.search: &small_search
        trials: 3
        space:
          training.optimizer: &optimizer {choices: [rmsprop, adagrad, adam, adamax, nadam, sgd]}
          training.learning_rate: &rate {min: 1e-5, max: 1e-2, log: true}
    full:
      training: &full_training {samples: 1e7, reuse_samples: true, epochs: 200, schedule: inverse_time}
      evaluation: &full_evaluation {validation_samples: 1e6, test_samples: 1e6, every_epochs: 1}
      sweep.search:
        trials: 100
        max_seconds: 720000
        space:
          model.cnn.layers: &layers {min: 2, max: 9}
          model.cnn.filters: {choices: [2, 4, 8, 16, 32, 64, 128, 256]}
          model.cnn.kernel_size: {choices: [2, 3, 4, 5, 7, 9, 11, 13, 15, 17, 19, 21]}
          model.cnn.stride: {choices: [2, 3, 4, 5, 7, 9, 11, 13, 15, 17, 19, 21]}
          model.cnn.pool_size: {min: 1, max: 4}
          model.cnn.pool_stride: {min: 2, max: 4}
          model.cnn.activation: {choices: [softsign, elu, selu, relu, tanh]}
          model.cnn.dropout: {choices: [0.05, 0.1, 0.2, 0.3, 0.4]}
          model.cnn.dense_layers: &dense_layers {min: 1, max: 9}
          model.cnn.dense: &dense {choices: [256, 512, 1024, 2048, 4096]}
          model.cnn.dense_activation: {choices: [softsign, elu, selu, relu, tanh]}
          model.cnn.dense_dropout: {choices: [0.05, 0.1, 0.2, 0.3, 0.4]}
          training.schedule.inverse_time.decay: &decay {choices: [0.05, 0.1, 0.2, 0.3]}
          training.optimizer: *optimizer
          training.epochs: &epochs {choices: [100, 200, 300]}
          training.batch_size: &batch_size {choices: [256, 512, 1024]}
          training.learning_rate: *rate
    published:
      accuracy: [0.5003, 0.4997, 0.4998, 0.5002, 0.5001, 0.5002, 0.5005, 0.5002,
                 0.4993, 0.4999, 0.4998, 0.4999, 0.5000, 0.4999, 0.5000, 0.4997]
    published_samples: 1e6
  - name: lstm
    about: Tables 3 and 4, for the LSTM, with a search in each cell.
    spec: *cells
    set:
      model: {lstm: {layers: 2, cells: 200, dense: 256}}
      training: &brief {samples: 1e4, batch_size: 256}
      evaluation: &few {validation_samples: 2000, validations: 1, test_samples: 2e4}
      sweep.search: *small_search
    full: &full_lstm
      training: *full_training
      evaluation: *full_evaluation
      sweep.search:
        trials: 100
        max_seconds: 720000
        space:
          model.lstm.layers: *layers
          model.lstm.cells: {choices: [200, 300, 400, 500]}
          model.lstm.activation: {choices: [softsign, elu, selu, relu, tanh]}
          model.lstm.dropout: {choices: [0.05, 0.1, 0.2, 0.3, 0.4]}
          model.lstm.dense_layers: *dense_layers
          model.lstm.dense: *dense
          model.lstm.dense_activation: {choices: [softsign, elu, selu, relu, tanh]}
          model.lstm.dense_dropout: {choices: [0.05, 0.1, 0.2, 0.3, 0.4]}
          training.schedule.inverse_time.decay: *decay
          training.optimizer: *optimizer
          training.epochs: *epochs
          training.batch_size: *batch_size
          training.learning_rate: *rate
    published:
      accuracy: [0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000,
                 0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000, 0.5000]
    published_samples: 1e6
  - name: bilstm
    about: Tables 3 and 4, for the BiLSTM, with a search in each cell.
    spec: *cells
    set:
      model: &bilstm {lstm: {layers: 2, cells: 200, dense: 256, bidirectional: true}}
      training: *brief
      evaluation: *few
      sweep.search: *small_search
    full: *full_lstm
    published:
      accuracy: [0.5000, 0.4999, 0.5000, 0.4999, 0.4997, 0.5000, 0.5000, 0.4999,
                 0.5000, 0.5000, 0.4999, 0.5001, 0.4997, 0.5000, 0.5000, 0.5000]
    published_samples: 1e6
  - name: memorization-5000
    about: Section 7, with 16-bit IVs and 5,000 training samples a class.
    spec: &short_ivs
      seed: 1
      indistinguishability: {cipher: speck32/64, mode: cbc, iv_bits: 16}
      evaluation: {test_samples: 1e5}
    set:
      model: {mlp: {widths: [512, 512]}}
      training: {samples: 1e4, reuse_samples: true, epochs: 200, batch_size: 500}
    published: {accuracy: [0.5372], unseen accuracy: [0.4990]}
    published_samples: 6.5e4
  - name: memorization-400000
    about: Section 7, with 16-bit IVs and 400,000 training samples a class.
    spec: *short_ivs
    set:
      model: {mlp: {widths: [512, 512, 512]}}
      training: {samples: 8e5, reuse_samples: true, epochs: 20}
    published: {accuracy: [0.99]}
    published_samples: 1e5
  - name: positive-control
    about: The ResNet and the CNN on one round of Speck in CTR, with the IV visible.
    spec:
      seed: 1
      indistinguishability: {cipher: speck32/64, rounds: 1, mode: ctr, iv_visible: true}
      training: {samples: 1e5, batch_size: 256}
      evaluation: *few
      sweep: {grid: {model: [resnet, cnn]}}
    expected: DISTINGUISHED
  - name: positive-control-lstm
    about: The LSTM and the BiLSTM on Gohr's game at three rounds, with the budget of their cells.
    spec:
      seed: 1
      differential: {cipher: speck32/64, rounds: 3}
      training: *brief
      evaluation: *few
      sweep: {grid: {model.lstm.bidirectional: [false, true]}}
    expected: DISTINGUISHED
  - name: negative-control
    about: The same design with two equal messages.
    spec:
      seed: 1
      indistinguishability: {cipher: speck32/64, rounds: 1, mode: ctr, iv_visible: true, messages: [0x0, 0x0]}
      training: {samples: 1e6}
      evaluation: {test_samples: 1e5}
    expected: NOT_DISTINGUISHED
