# An image with all three programs. Build it from the repository's root, for CPUs or for NVIDIA GPUs:
#   docker build -f deploy/containers/Dockerfile -t discern:cpu .
#   docker build -f deploy/containers/Dockerfile -t discern:cuda --build-arg FLAVOUR=cuda .
FROM mambaorg/micromamba:2.9.0 AS build
USER root
# The code version gets its commit from git, which the base image lacks.
RUN micromamba create --yes --quiet --prefix /opt/git --override-channels --channel conda-forge git
ENV PATH=$PATH:/opt/git/bin
ARG FLAVOUR=cpu
# The commit for the code version, if the build context has no repository, such as a git worktree or an archive.
ARG DISCERN_COMMIT
COPY . /src
WORKDIR /src
RUN deploy/install "--$FLAVOUR" /opt/discern \
    && find /opt/discern -name '*.a' -delete \
    && rm -r /opt/discern/include /opt/discern/libexec/gcc

FROM debian:13-slim
COPY --from=build /opt/discern /opt/discern
RUN install -d -o 65532 -g 65532 -m 0700 /data
ENV PATH=$PATH:/opt/discern/bin
# The CUDA libraries are in /opt/discern, and NVIDIA's container runtime adds the driver's.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 65532:65532
CMD ["discern-server", "--state", "/data", "--listen", "0.0.0.0:7411"]
