# Needs about 8 GiB of disk. BUILD_FLAGS='-entries 10000000 -parts growth' runs a part, on less data.
.PHONY: bench-build
bench-build:
	@go -C tools/bench run ./build $(BUILD_FLAGS)
