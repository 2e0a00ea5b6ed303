# The peers of `./dev bench`, and the outside readers that end-to-end tests check our files with.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.13
  - pytorch=2.14.*=cpu_mkl*
  - gxx=16  # torch.compile builds its kernels with it.
  - numpy=2
  - scipy=1
  - safetensors=0.7
  - optuna=4.8
  - pytest=9
  - pytest-xdist=3
