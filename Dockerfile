FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="$VERSION" && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/relay /usr/bin/relay
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
VOLUME /data
EXPOSE 3307 9307
ENTRYPOINT ["/usr/bin/relay"]
CMD ["serve", "--config=/etc/mysql-relay/relay.toml", "--data-dir=/data", "--listen=:3307", "--http=:9307"]
