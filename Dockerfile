# docs/containers.md says how to run it.
FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/nextpoint \
    && /opt/nextpoint/bin/pip install --no-cache-dir -c constraints.txt '.[postgres,dask]'

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home nextpoint \
    && install -d -o nextpoint -g nextpoint -m 700 /data
COPY --from=build /opt/nextpoint /opt/nextpoint
# A container's port is not loopback, so the server starts only after `secure` has filled /data/tls.
ENV PATH=/opt/nextpoint/bin:$PATH \
    NEXTPOINT_DB=sqlite:////data/nextpoint.db \
    NEXTPOINT_CACHE=/data/cache \
    NEXTPOINT_HOST=0.0.0.0 \
    NEXTPOINT_TLS_FOLDER=/data/tls \
    NEXTPOINT_TLS=/data/tls/server.pem \
    NEXTPOINT_CA=/data/tls/ca.pem \
    NEXTPOINT_LOG_LEVEL=info
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 50051 50080
HEALTHCHECK --interval=30s --timeout=20s --start-period=60s CMD ["nextpoint", "health"]
ENTRYPOINT ["nextpoint"]
CMD ["serve"]
