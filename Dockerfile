FROM node:22-trixie-slim AS pages
WORKDIR /console
COPY console/package.json console/package-lock.json console/.npmrc ./
RUN npm ci
COPY console/tsconfig.json ./
COPY console/scripts scripts
COPY console/src src
RUN npm run build

# The build and the image are of one Debian release, so that the binary finds the C library that it was linked with.
FROM rust:1.95-slim-trixie AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md build.rs ./
COPY crates crates
COPY src src
COPY --from=pages /console/dist console/dist
RUN CARGO_PROFILE_RELEASE_STRIP=symbols cargo build --locked --release

# --build-context program=target/dist takes the faster binary of `make release` instead. That must come
# from a machine of the same architecture, whose C library is no newer.
FROM scratch AS program
COPY --from=build /source/target/release/oam-apiserver /oam-apiserver

# The controller renders the charts of service packages with Helm.
FROM golang:1.26-trixie AS helm
RUN CGO_ENABLED=0 go install -trimpath -ldflags="-s -w -X helm.sh/helm/v4/internal/version.version=v4.2.0" helm.sh/helm/v4/cmd/helm@v4.2.0

FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=helm /go/bin/helm /usr/local/bin/helm
COPY --from=program /oam-apiserver /usr/local/bin/oam-apiserver
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/usr/local/bin/oam-apiserver"]
