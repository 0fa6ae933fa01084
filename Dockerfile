# docker build --target cpu -t signsight .
# docker build --target gpu -t signsight:gpu .    (--build-arg EXTRA=tensorrt adds TensorRT)

FROM python:3.11-slim AS base
RUN useradd --create-home --uid 10001 signsight
ENV PIP_NO_CACHE_DIR=1 SIGNSIGHT_HOST=0.0.0.0
EXPOSE 50051 9464
HEALTHCHECK --interval=15s --timeout=10s --start-period=300s CMD ["signsight", "health"]
ENTRYPOINT ["signsight"]
CMD ["serve"]

# PyTorch's wheels bring the CUDA libraries, and the container runtime brings the driver.
FROM base AS gpu
ARG EXTRA=gpu
RUN --mount=target=/source pip install -c /source/constraints.txt "/source[$EXTRA]"
ENV SIGNSIGHT_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS cpu
RUN --mount=target=/source pip install -c /source/constraints.txt "/source"
ENV SIGNSIGHT_DEVICE=cpu
USER 10001
