FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/ ./cmd/coordinator ./cmd/sim-bank

FROM alpine:3
COPY --from=build /out/ /usr/local/bin/
USER nobody
CMD ["coordinator", "--help"]
