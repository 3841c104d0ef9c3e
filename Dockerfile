# Debian 12 has Python 3.11, on which pymilter is known to be sound.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
# Debian keeps only the newest version of a package, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates gcc libc6-dev libmilter-dev python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml README.md ./
COPY nbmilter nbmilter
RUN python3 -m venv /opt/nbmilter \
    && /opt/nbmilter/bin/pip install --no-cache-dir ".[libmilter,postgresql]"

FROM ${BASE}
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libmilter1.0.1 python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8895 --user-group --home-dir /var/lib/nbmilter --shell /usr/sbin/nologin nbmilter \
    && install -d -o nbmilter -g nbmilter -m 0750 /var/lib/nbmilter
COPY --from=build /opt/nbmilter /opt/nbmilter

ENV PATH=/opt/nbmilter/bin:$PATH \
    NBMILTER_LISTEN=inet:0.0.0.0:8895 \
    NBMILTER_METRICS__LISTEN=0.0.0.0:9895
USER 8895:8895
VOLUME /var/lib/nbmilter
EXPOSE 8895 9895
HEALTHCHECK --interval=30s --timeout=10s --start-period=10s CMD ["nbmilter", "ping"]
ENTRYPOINT ["nbmilter"]
CMD ["serve"]
