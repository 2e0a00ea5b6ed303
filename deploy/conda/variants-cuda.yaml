# Overrides variants.yaml for NVIDIA GPUs. The versions are those of deploy/environments/cuda.yaml.
flavour: [cuda]
c_compiler_version: ["15"]
cxx_compiler_version: ["15"]
cuda_compiler: [cuda-nvcc]
cuda_compiler_version: ["13.0"]
libtorch_spec: ["2.10.* cuda130_mkl*"]
libgrpc_spec: ["1.80.*"]
libprotobuf_spec: ["6.33.*"]
