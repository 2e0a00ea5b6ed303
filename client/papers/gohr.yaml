# The paper's accuracies for Speck32/64 at 5 to 8 rounds, and its real-differences experiment.
# paper.h describes the keys of this file.
name: gohr
title: Gohr, "Improving Attacks on Round-Reduced Speck32/64 Using Deep Learning" (ePrint 2019/037)
scaled_down: >-
  one residual block for the paper's ten, and 4e7 fresh samples a round for its 200 epochs of 1e7, with discern's own
  optimizer and schedule. Expect accuracies a little below the published ones, and no advantage at 8 rounds.
remarks: >-
  The input is raw, as in the paper. The 8-round network starts from the 7-round one, which is simpler than the paper's
  staged training. Real differences are tested with no retraining.
parts:
  - name: rounds-5-7
    about: The distinguishers for 5, 6 and 7 rounds.
    spec: &speck
      seed: 1
      differential: {cipher: speck32/64, difference: 0x00400000, features: raw}
      training: {samples: 4e7}
    set:
      model: {resnet: {depth: 1}}
      sweep.grid: {differential.rounds: [5, 6, 7]}
    full:
      model: {resnet: {depth: 10}}
      training: &recipe
        samples: 1e7
        reuse_samples: true
        epochs: 200
        batch_size: 5000
        loss: mse
        optimizer: adam
        l2: 1e-5
        learning_rate: 2e-3
        schedule: {cyclic: {epochs: 10, final_rate: 1e-4}}
    published: {accuracy: [0.929, 0.788, 0.616]}
    published_samples: 1e6
  - name: round-8
    about: The distinguisher for 8 rounds.
    spec: *speck
    set: {differential.rounds: 8}
    full: {training: *recipe}
    starts_from: rounds-5-7/3
    published: {accuracy: [0.514]}
    published_samples: 1e6
  - name: real-differences-5
    about: The 5-round network on real differences.
    spec: &real
      seed: 2
      differential: {cipher: speck32/64, difference: 0x00400000, features: raw, real_differences: true}
      training: {epochs: 0}
    set: {differential.rounds: 5}
    starts_from: rounds-5-7/1
    published: {accuracy: [0.707]}
    published_samples: 1e6
  - name: real-differences-6
    about: The 6-round network on real differences.
    spec: *real
    set: {differential.rounds: 6}
    starts_from: rounds-5-7/2
    published: {accuracy: [0.606]}
    published_samples: 1e6
  - name: real-differences-7
    about: The 7-round network on real differences.
    spec: *real
    set: {differential.rounds: 7}
    starts_from: rounds-5-7/3
    published: {accuracy: [0.551]}
    published_samples: 1e6
  - name: real-differences-8
    about: The 8-round network on real differences.
    spec: *real
    set: {differential.rounds: 8}
    starts_from: round-8/1
    published: {accuracy: [0.507]}
    published_samples: 1e6
  - name: positive-control
    about: Three rounds, which any network must distinguish.
    spec: *speck
    set: {differential.rounds: 3, training.samples: 1e6}
    expected: DISTINGUISHED
  - name: negative-control
    about: All 22 rounds, which none should.
    spec: *speck
    set: {differential.rounds: 22, training.samples: 1e7}
    expected: NOT_DISTINGUISHED
