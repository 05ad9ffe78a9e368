.PHONY: cluster

# ZooKeeper and 2 shards of 2 replicas of the demo, on loopback, until Ctrl-C. Needs Debian's package zookeeper.
cluster: trawl
	tools/cluster/run ./trawl
