# Needs only Go. LIVE_FLAGS='-items 20000 -parts swaps' runs a part, on less data.
.PHONY: bench-live
bench-live:
	@go -C tools/bench run ./live $(LIVE_FLAGS)
