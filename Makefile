# make demo and make test need only Go. The other targets say what else they need.
export CGO_ENABLED ?= 0

VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
MODULE    := github.com/trawl/trawl

GO_MODULES   = $(dir $(shell git ls-files '*go.mod'))
GO_PACKAGES  = $(GO_MODULES:%=./%...)
PYTHON_FILES = $(shell git ls-files '*.py' ':!sdk' ':!tools/clients') # lint-clients has the rest

.PHONY: trawl demo test test-arm64 test-limits lint lint-go lint-python generate dist clean

trawl:
	go build -o trawl ./tools/trawl

demo: trawl
	./trawl demo

# With the race detector, which needs a C compiler: make test CGO_ENABLED=1 TESTFLAGS=-race
test:
	go test $(TESTFLAGS) ./...

# Holds the NEON kernels to the portable ones on a Linux machine of another kind. Needs qemu-user.
test-arm64:
	GOARCH=arm64 CGO_ENABLED=0 go test -exec qemu-aarch64 ./internal/base/simd

# The limits that no test can reach through the binary, under the caps of tools/faults. Needs prlimit, from util-linux.
test-limits:
	GOMAXPROCS=2 go test -exec 'prlimit --data=2147483648 --cpu=30' ./engine/server ./proxy ./index \
		./index/internal/... -run 'IsCutOffAfterAMinute|PastTheLimitOf'

# Needs golangci-lint, ruff, mypy and npm, and what tools/clients.mk does.
lint: lint-go lint-python lint-console lint-clients

# In one workspace, the libraries that the modules share are analysed once.
lint-go:
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && export GOWORK=$$folder/go.work && \
		go work init $(GO_MODULES) && go vet $(GO_PACKAGES) && golangci-lint run $(GO_PACKAGES)

lint-python:
	ruff check --no-cache $(PYTHON_FILES)
	for file in $(PYTHON_FILES); do mypy --strict --ignore-missing-imports --cache-dir=/dev/null $$file || exit; done

# Needs flatc 25.12.19.
generate:
	go generate ./...

dist:
	@for platform in $(PLATFORMS); do \
		out=dist/trawl-$${platform%/*}-$${platform#*/}; echo $$out; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -trimpath \
			-ldflags '-s -w -X $(MODULE)/tools/internal/cli.version=$(VERSION)' -o $$out ./tools/trawl || exit; \
	done

clean:
	rm -rf trawl dist

include $(wildcard tools/*.mk tools/bench/*.mk)
