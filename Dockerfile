FROM rust:1-trixie AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin botwatch

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin botwatch
COPY --from=build /src/target/release/botwatch /usr/local/bin/botwatch
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=5s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:8080/healthz"]
ENTRYPOINT ["botwatch"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
