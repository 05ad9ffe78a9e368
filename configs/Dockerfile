# From the root of the checkout: docker build -f configs/Dockerfile -t trawl .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /trawl ./tools/trawl && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /trawl /trawl
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
EXPOSE 7700 7701
ENTRYPOINT ["/trawl", "-c", "/etc/trawl/trawl.yaml"]
CMD ["serve", "--http", ":7700", "--rpc", ":7701", "--data-dir", "/data"]
