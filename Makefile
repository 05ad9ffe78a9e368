# make demo and make test need only Go. The other targets say what else they need.
export CGO_ENABLED ?= 0

VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
MODULE    := github.com/trawl/trawl

.PHONY: trawl demo test lint generate dist clean

trawl:
	go build -o trawl ./tools/trawl

demo: trawl
	./trawl demo

# With the race detector, which needs a C compiler: make test CGO_ENABLED=1 TESTFLAGS=-race
test:
	go test $(TESTFLAGS) ./...

# Needs golangci-lint.
lint:
	go vet ./...
	golangci-lint run ./...
	go -C tools/bench vet ./...
	cd tools/bench && golangci-lint run ./...

# Needs flatc 25.12.19.
generate:
	go generate ./...

dist:
	@for platform in $(PLATFORMS); do \
		out=dist/trawl-$${platform%/*}-$${platform#*/}; echo $$out; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath \
			-ldflags '-s -w -X $(MODULE)/internal/cli.version=$(VERSION)' -o $$out ./tools/trawl || exit; \
	done

clean:
	rm -rf trawl dist

include $(wildcard tools/*.mk tools/bench/*.mk)
