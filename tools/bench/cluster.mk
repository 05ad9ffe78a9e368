# Needs ZooKeeper, and installs Debian's if it is missing.
# CLUSTER_FLAGS='-items 20000 -parts ratios' runs a part, on less data.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive

/usr/share/java/zookeeper.jar:
	$(AS_ROOT) apt-get update -qq
	$(AS_ROOT) apt-get install -qq -y --no-install-recommends zookeeper libslf4j-java

.PHONY: bench-cluster
bench-cluster: | /usr/share/java/zookeeper.jar
	@go -C tools/bench run ./cluster $(CLUSTER_FLAGS)
