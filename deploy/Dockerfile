# From the repository's root: docker build -f deploy/Dockerfile -t blinklist .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/blinklist ./cmd/blinklist && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/blinklist /usr/local/bin/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
EXPOSE 7400/udp 7400/tcp 7401/tcp
ENTRYPOINT ["/usr/local/bin/blinklist"]
CMD ["cloud", "--data=/data", "--http=0.0.0.0:7401"]
