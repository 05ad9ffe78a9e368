// Package cluster holds the script behind make cluster, and tests it, the Kubernetes
// manifests in configs, and the conformance scenarios on shards.
package cluster
