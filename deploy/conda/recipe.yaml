# Three packages, so that only workers install LibTorch. `./dev package` builds them for CPUs. For NVIDIA GPUs, run:
#   ./dev package --cuda
# The CUDA LibTorch needs another Protobuf, so the CLI and server get a variant that installs with that worker.
context:
  version: 0.3.0
  build_number: 1

recipe:
  name: discern
  version: ${{ version }}

source:
  path: ../..

build:
  variant:
    # From a channel that has both variants, the solver takes the CUDA one only on request.
    down_prioritize_variant: ${{ 1 if flavour == "cuda" else 0 }}

outputs:
  - staging:
      name: programs
    requirements:
      build:
        - ${{ compiler('c') }}
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
        - if: flavour == "cuda"
          then: ${{ compiler('cuda') }}
        - cmake 4.4.*
        - ninja
        - git
      host:
        - libtorch ${{ libtorch_spec }}
        - libgrpc ${{ libgrpc_spec }}
        - libprotobuf ${{ libprotobuf_spec }}
        - libabseil
        - libsqlite 3.54.*
        - sqlitecpp 3.3.*
        - libhwy 1.4.*
        - cli11 2.7.*
        - yaml-cpp 0.8.*
        - nlohmann_json 3.12.*
        - libboost-headers 1.91.*
        - libzip 1.12.*
        - libarchive 3.8.* lgpl*
        - libiconv
        - openssl 3.*
        - cpp-httplib 0.43.*
        - if: flavour == "cuda"
          then: ["cuda-version ${{ cuda_compiler_version }}.*", cuda-libraries-dev, cuda-nvtx-dev]
    build:
      script:
        # rattler-build copies the source without .git, from which the code version gets its commit.
        - export DISCERN_CHECKOUT=$RECIPE_DIR/../..
        - cmake -S . -B out -G Ninja $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"
        - cmake --build out --parallel $CPU_COUNT
        - cmake --install out

  - package:
      name: discern
    inherit: {from: programs, run_exports: false}
    build:
      number: ${{ build_number }}
      string: ${{ flavour }}_h${{ hash }}_${{ build_number }}
      files: [bin/discern, share/discern/**]
    requirements:
      # Each package lists these for their run exports: the minimum versions of libstdc++ and glibc.
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
      host:
        - libgrpc ${{ libgrpc_spec }}
        - libprotobuf ${{ libprotobuf_spec }}
        - libabseil
        - libhwy 1.4.*
        - yaml-cpp 0.8.*
        - openssl 3.*
        - libzip 1.12.*
        - libarchive 3.8.* lgpl*
        - libiconv
    tests:
      - script: [discern catalog]

  - package:
      name: discern-server
    inherit: {from: programs, run_exports: false}
    build:
      number: ${{ build_number }}
      string: ${{ flavour }}_h${{ hash }}_${{ build_number }}
      files: [bin/discern-server]
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
      host:
        - libgrpc ${{ libgrpc_spec }}
        - libprotobuf ${{ libprotobuf_spec }}
        - libabseil
        - libhwy 1.4.*
        - yaml-cpp 0.8.*
        - openssl 3.*
        - libsqlite 3.54.*
        - sqlitecpp 3.3.*
    tests:
      - script: [discern-server --version]

  - package:
      name: discern-worker
    inherit: {from: programs, run_exports: false}
    build:
      number: ${{ build_number }}
      string: ${{ flavour }}_h${{ hash }}_${{ build_number }}
      files: [bin/discern-worker]
    requirements:
      build:
        - ${{ compiler('cxx') }}
        - ${{ stdlib('c') }}
      host:
        - libgrpc ${{ libgrpc_spec }}
        - libprotobuf ${{ libprotobuf_spec }}
        - libabseil
        - libhwy 1.4.*
        - yaml-cpp 0.8.*
        - openssl 3.*
        - libtorch ${{ libtorch_spec }}
        - if: flavour == "cuda"
          then: ["cuda-version ${{ cuda_compiler_version }}.*", cuda-cudart-dev]
      run:
        - libtorch ${{ libtorch_spec }}
    tests:
      - script: [discern-worker --version]

about:
  summary: An experiment service for machine-learning cryptanalysis
