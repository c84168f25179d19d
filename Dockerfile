# PyTorch's wheel carries the CUDA libraries and the host lends the driver, so a plain Python base is enough.
FROM python:3.14-slim

SHELL ["/bin/sh", "-e", "-c"]

# g++ is for torch.compile; EGL and OSMesa render without a display, on a GPU or off it.
# Debian's archive drops a package version once it is patched, so pinning one would break the build.
# hadolint ignore=DL3008
RUN apt-get update; \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates g++ libegl1 libgl1 libopengl0 libosmesa6 tini; \
    rm -rf /var/lib/apt/lists/*; \
    python3 -m venv /opt/venv; \
    useradd --create-home --uid 1000 cuorl; \
    install --directory --mode 1777 /work /work/data /work/runs /cache

ENV PATH=/opt/venv/bin:$PATH

# PyTorch is most of the image, so it has a layer that a change to the source leaves alone.
WORKDIR /opt/cuorl
COPY constraints.txt ./
# PyTorch's own index for another build, such as CUDA 12's. Pip ranks its `+cu126` above the plain version.
ARG TORCH_INDEX=
# hadolint ignore=DL3013
RUN PIP_EXTRA_INDEX_URL="$TORCH_INDEX" pip install --no-cache-dir --constraint constraints.txt torch

COPY pyproject.toml README.md LICENSE ./
COPY conf conf
COPY callbacks callbacks
COPY cuorl_lightning cuorl_lightning
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint constraints.txt ".[ogbench,ray,robotics,video]"; \
    pip install --no-cache-dir --constraint constraints.txt --no-deps ogbench dm_control

# HOME and USER let `docker run --user` take an id that the image has no account for.
ENV CUORL_CACHE=/cache \
    TORCHINDUCTOR_CACHE_DIR=/cache/inductor \
    HOME=/cache \
    USER=cuorl \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics \
    PYTHONUNBUFFERED=1

USER 1000:1000
WORKDIR /work
VOLUME ["/work/data", "/work/runs", "/cache"]
EXPOSE 6006

# tini passes signals on to cuorl and reaps the processes that it leaves.
ENTRYPOINT ["tini", "--", "cuorl"]
CMD ["--help"]
