# The libraries that `./dev gpu-check` packs. The host brings LibTorch and the compilers.
channels: [conda-forge, nodefaults]
dependencies:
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
  - openssl=3
  - cpp-httplib=0.43
  - gtest=1.17
  - rapidcheck=2023.4.13
  - cryptopp=8.9
  - benchmark=1.9
  - patchelf
