# From the repository's root: docker build -f deploy/Dockerfile -t feedloom .
# The full image has the compiler that Faust needs on ARM, where it has no wheel.
FROM python:3.11 AS build
COPY . /source
RUN python -m venv /opt/feedloom && /opt/feedloom/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home feedloom && install -d -o feedloom /data
COPY --from=build /opt/feedloom /opt/feedloom
ENV PATH=/opt/feedloom/bin:$PATH FEEDLOOM_DATA_DIR=/data FEEDLOOM_LOG_FORMAT=json
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["feedloom"]
CMD ["serve", "--host", "0.0.0.0"]
