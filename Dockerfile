# The GPU lane is built in. Without a GPU or a driver, the same image runs on the CPU.
ARG BASE=nvidia/cuda:13.0.1-devel-ubuntu24.04
FROM ${BASE}

WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build && rm -rf /var/lib/apt/lists/*
COPY . .
RUN CCACHE_DISABLE=1 ./dev build \
    && install -s build/release/bin/hartley /usr/local/bin/ \
    && rm -rf build \
    && useradd --system hartley \
    && install -d -o hartley /data

USER hartley
WORKDIR /data
VOLUME /data
ENV HARTLEY_DATA_DIR=/data \
    HARTLEY_LISTEN=0.0.0.0:7420 \
    HARTLEY_HTTP=0.0.0.0:7421 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 7420 7421
# It starts only with TLS and authentication, or with "serve --insecure".
ENTRYPOINT ["hartley"]
CMD ["serve"]
