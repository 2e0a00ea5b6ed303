# Searches for an input difference, then finds the highest round count that a network distinguishes from random.
# `discern audit speck32/64` runs the same audit without a spec file.
name: speck32-audit
seed: 1
audit: {cipher: speck32/64}
training: {max_seconds: 300}
