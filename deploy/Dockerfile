# One image for gateways and workers. From the checkout: docker build -f deploy/Dockerfile -t flowrun:0.1.1 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY engine engine
COPY bundles bundles
RUN python -m venv /opt/flowrun \
    && /opt/flowrun/bin/pip install --no-cache-dir --constraint constraints.txt ".[serve,cluster]" \
    && (/opt/flowrun/bin/pip install --no-cache-dir --constraint constraints.txt --only-binary :all: merman \
        || echo "Diagrams cannot be drawn on this platform.")

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0 fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /data flowrun
COPY --from=build /opt/flowrun /opt/flowrun
ENV PATH=/opt/flowrun/bin:$PATH HOME=/data FLOWRUN_HOME=/data
USER 10001:10001
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["flowrun"]
CMD ["serve", "--host", "0.0.0.0"]
