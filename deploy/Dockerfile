# From the repository's root: docker build -f deploy/Dockerfile -t blinklist .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN GOARCH=$TARGETARCH GOARM=7 make bin/blinklist && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/blinklist /usr/local/bin/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
EXPOSE 7400/udp 7400/tcp 7401/tcp
ENTRYPOINT ["/usr/local/bin/blinklist"]
CMD ["cloud", "--data=/data", "--http=0.0.0.0:7401"]
