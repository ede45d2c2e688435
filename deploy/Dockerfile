# From the repository's root: docker build -f deploy/Dockerfile -t weir .
#
# Versions are not pinned, so that each build takes Debian's security fixes.
# hadolint global ignore=DL3008

FROM debian:12-slim AS build
# make installs the rest, through tools/need.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends make \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN make package

FROM debian:12-slim
# The package would take any free id for its user, and volumes need one that stays.
RUN --mount=from=build,source=/src/build,target=/build \
    groupadd --gid 10001 weir \
    && useradd --uid 10001 --gid weir --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
    && install -d -o weir -g weir -m 700 /var/lib/weir \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /build/weir_*.deb \
    && rm -rf /var/lib/apt/lists/*

USER 10001:10001
WORKDIR /var/lib/weir
VOLUME /var/lib/weir
EXPOSE 4000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/127.0.0.1/4000 && printf 'GET /readyz HTTP/1.1\\r\\nhost: weir\\r\\nconnection: close\\r\\n\\r\\n' >&3 && read -r _ status _ <&3 && [[ $status == 200 ]]"]
ENTRYPOINT ["weir"]
CMD ["serve", "--listen", "0.0.0.0:4000", "--data-dir", "/var/lib/weir"]
