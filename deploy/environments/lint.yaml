# The linters behind `./dev lint`, and the compiler of `./dev sanitize` and `./dev fuzz`.
channels: [conda-forge, nodefaults]
dependencies:
  - clang-tools=22.1.0
  - clangxx=22.1.0
  - compiler-rt=22.1.0  # The sanitizers and libFuzzer.
  - buf=1.66
  - mypy=2.3
  - ruff=0.16
  - shellcheck=0.11
