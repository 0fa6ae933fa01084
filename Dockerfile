# docker build --target cpu -t signsight .
# docker build --target gpu -t signsight:gpu .    (--build-arg EXTRA=tensorrt serves with TensorRT)
ARG EXTRA=gpu

FROM python:3.11-slim AS base
# A volume mounted on the cache takes its owner from this folder.
RUN useradd --create-home --uid 10001 signsight && install -d -o 10001 /home/signsight/.cache
ENV PIP_NO_CACHE_DIR=1 SIGNSIGHT_HOST=0.0.0.0
EXPOSE 50051 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=300s CMD ["signsight", "health"]
ENTRYPOINT ["signsight"]
CMD ["serve"]

FROM base AS for-gpu
ENV SIGNSIGHT_DEVICE=cuda

FROM base AS for-tensorrt
ENV SIGNSIGHT_DEVICE=tensorrt

# PyTorch's wheels bring the CUDA libraries, and the container runtime brings the driver.
FROM for-$EXTRA AS gpu
# Triton compiles its launcher on first use.
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev && rm -rf /var/lib/apt/lists
ARG EXTRA
RUN --mount=target=/source pip install -c /source/constraints.txt "/source[$EXTRA]"
# `video` is NVDEC. GKE mounts the driver's libraries where the loader would not look.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001

FROM base AS cpu
RUN --mount=target=/source pip install -c /source/constraints.txt "/source"
ENV SIGNSIGHT_DEVICE=cpu
USER 10001
