.PHONY: soak

# Queries, Kafka updates, swaps and kills on a sharded cluster, checked against a model. Needs Debian's package zookeeper.
SOAK ?= 15m
SEED ?= 1
soak:
	CI=true go test ./tools/soak -run '^TestSoak$$' -v -count 1 -timeout 0 -duration $(SOAK) -seed $(SEED)
