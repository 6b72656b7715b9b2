# The server listens on loopback only, so run it on the host's network:
#   docker build -t nextpoint .
#   docker run --network host -v nextpoint:/data nextpoint
FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/nextpoint \
    && /opt/nextpoint/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home nextpoint \
    && install -d -o nextpoint -g nextpoint -m 700 /data
COPY --from=build /opt/nextpoint /opt/nextpoint
ENV PATH=/opt/nextpoint/bin:$PATH \
    NEXTPOINT_DB=sqlite:////data/nextpoint.db \
    NEXTPOINT_CACHE=/data/cache
USER 10001
WORKDIR /data
VOLUME /data
ENTRYPOINT ["nextpoint"]
CMD ["serve"]
