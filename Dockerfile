FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY iceblink iceblink
RUN python -m venv /opt/iceblink \
    && /opt/iceblink/bin/pip install --no-cache-dir --constraint constraints.txt ".[scale]"

FROM python:3.11-slim
COPY --from=build /opt/iceblink /opt/iceblink
RUN useradd --create-home --uid 10001 iceblink \
    && install --directory --owner iceblink /var/lib/iceblink
USER 10001
WORKDIR /var/lib/iceblink
# A published port reaches only a server that listens on every address, which needs
# ICEBLINK_SERVER__PASSWORD.
ENV PATH=/opt/iceblink/bin:$PATH \
    ICEBLINK_HOME=/var/lib/iceblink \
    ICEBLINK_SERVER__HOST=0.0.0.0
VOLUME /var/lib/iceblink
EXPOSE 4200 8200
HEALTHCHECK --interval=1m --timeout=20s --start-period=3m CMD ["python", "-c", \
    "import httpx; httpx.get('http://127.0.0.1:4200/api/health', trust_env=False).raise_for_status()"]
ENTRYPOINT ["iceblink"]
CMD ["serve"]
