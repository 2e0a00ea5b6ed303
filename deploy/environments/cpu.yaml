# Builds and runs discern on the CPU.
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=16
  - sysroot_linux-64=2.28  # Unpinned, it follows the build host's glibc, and the programs do not start on an older one.
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - libtorch=2.14.*=cpu_mkl*
  - libgrpc=1.83
  - libprotobuf=7.35
  - libabseil
  - libsqlite=3.54
  - sqlitecpp=3.3
  - libhwy=1.4
  - cli11=2.7
  - yaml-cpp=0.8
  - nlohmann_json=3.12
  - libboost-headers=1.91
  - libzip=1.12
  - libarchive=3.8.*=lgpl*  # The other build links the GPL library LZO.
  - libiconv
  - openssl=3  # As libzip needs.
  - cpp-httplib=0.43
  # Tests and benchmarks only.
  - gtest=1.17  # As RapidCheck needs.
  - rapidcheck=2023.4.13
  - cryptopp=8.9
  - benchmark=1.9
