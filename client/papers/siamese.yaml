# The paper's Tables 1 and 2, and its comparison of two ciphers in Section 5.3.
# paper.h describes the keys of this file.
name: siamese
title: '"On Pseudorandomness and Deep Learning: A Case Study"'
scaled_down: 20 epochs for the paper's 1,000. The networks have learnt their training pairs by then.
remarks: >-
  Each figure is the mean one-shot accuracy of ten repeats. The published ones cannot be reached: under any key, a cipher
  turns uniform plaintexts into uniform ciphertexts, so both classes have one distribution. The positive control shows
  that the same network and protocol find a flaw where there is one.
parts:
  - name: cross-entropy-200
    about: Table 1, Speck against random bits with 200 training sequences.
    spec: &protocol
      seed: 1
      siamese:
        first: {cipher: {name: speck32/64, keys: random, plaintexts: random}}
        second: {random: {}}
        pool_samples: 300
        loss: cross_entropy
      training: {epochs: 20, batch_size: 24, learning_rate: 5e-5}
      sweep: {repeats: 10}
    set: {siamese.pool_samples: 200}
    full: &full {training.epochs: 1000}
    published: {accuracy: [0.82]}
    published_samples: 1e4
  - name: cross-entropy
    about: Table 1, each cipher against random bits with 300 training sequences.
    spec: *protocol
    set:
      sweep.grid: &ciphers {siamese.first.cipher.name: [speck32/64, simon32/64]}
    full: *full
    published: {accuracy: [0.94, 0.942]}
    published_samples: 1e4
  - name: contrastive
    about: Table 2, with the contrastive loss.
    spec: *protocol
    set: {siamese.loss: contrastive, sweep.grid: *ciphers}
    full: *full
    published: {accuracy: [0.995, 0.996]}
    published_samples: 1e4
  - name: speck-against-simon
    about: Section 5.3, one cipher against the other.
    spec: *protocol
    set: {siamese.second: {cipher: {name: simon32/64, keys: random, plaintexts: random}}}
    full: *full
    published: {accuracy: [0.944]}
    published_samples: 1e4
  - name: positive-control
    about: One round of Speck on counters under a fixed key, against random bits.
    spec: *protocol
    set: {siamese.first: {cipher: {name: speck32/64, rounds: 1, keys: fixed, plaintexts: counter}}}
    full: *full
    expected: DISTINGUISHED
  - name: negative-control
    about: Random bits against random bits.
    spec: *protocol
    set: {siamese.first: {random: {}}}
    full: *full
    expected: NOT_DISTINGUISHED
