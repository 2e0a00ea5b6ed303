# Other people's programs, which `./dev test-deploy` tries discern with, and the builder of its packages.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - pytest
  - numpy
  - grpcio-tools=1.78
  - grpcurl=1.9
  - tensorboard=2.20
  - setuptools<81  # TensorBoard imports pkg_resources.
  - prometheus=2.34
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - kubernetes-client=1.34
  - etcd=3.4
  - docker-compose=5.5
  - rattler-build=0.63
  - cmake=4.4
