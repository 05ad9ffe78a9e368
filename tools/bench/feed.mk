# Needs micromamba. FEED_FLAGS='-items 20000 -parts redis,tail' runs a part, on less data.
SERVICES_ENV ?= $(HOME)/.cache/trawl-ci/services
REDIS_SERVER ?= $(SERVICES_ENV)/bin/redis-server

$(SERVICES_ENV)/bin/redis-server:
	micromamba $(if $(wildcard $(SERVICES_ENV)/conda-meta),install,create) -y -q -p $(SERVICES_ENV) -c conda-forge redis-server=8.8.0

.PHONY: bench-feed
bench-feed: | $(REDIS_SERVER)
	@go -C tools/bench run ./feed -redis $(REDIS_SERVER) $(FEED_FLAGS)
