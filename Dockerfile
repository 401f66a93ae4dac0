FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev
WORKDIR /source
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked

# The binary is static. The root certificates are for a Prometheus behind HTTPS.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/kubefit /usr/local/bin/kubefit
COPY LICENSE /usr/share/doc/kubefit/LICENSE
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kubefit"]
