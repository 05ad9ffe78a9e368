# Needs micromamba, 8 GiB of memory and 5 GiB of disk. SEARCH_FLAGS='-orders 200000' runs it on less data, and
# SEARCH_FLAGS='-parts queries' uses the indexes of the run before.
# OpenSearch refuses to run as root, so for root it runs as nobody, who cannot read a home folder.
SEARCH_DIR ?= /var/tmp/trawl-bench-search

$(SEARCH_DIR)/opensearch/bin/opensearch:
	micromamba create -y -q -p $(SEARCH_DIR)/opensearch -c conda-forge opensearch=3.5.0 openjdk=21
	mkdir -p $(SEARCH_DIR)/opensearch/libexec/opensearch/plugins

.PHONY: bench-search
bench-search: | $(SEARCH_DIR)/opensearch/bin/opensearch
	@go -C tools/bench run ./search -dir $(SEARCH_DIR) $(SEARCH_FLAGS)
