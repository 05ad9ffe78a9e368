// Package configs has no code of its own. It holds files to copy when deploying Trawl.
//
//   - examples has deployments, each a trawl.yaml and a stored DAG. README.md runs them.
//   - ranking has the scripts and DAGs of the manual's recipe for a ranker.
//   - service is a small Go service that calls Trawl through the SDK.
//   - Dockerfile builds the image, and kubernetes runs a cluster of two shards from it.
//   - monitoring has alert rules for Prometheus and a dashboard for Grafana.
//   - trawl.schema.json and dag.schema.json let editors check a config and a DAG. go generate writes
//     them from internal/config and operators, so edit those instead.
package configs
