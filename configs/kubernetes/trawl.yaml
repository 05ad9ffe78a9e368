# Nodes take their tables from the releases in the store, which trawl build publishes from elsewhere.
store: s3://example-bucket/trawl
data_dir: /data
parts: 12 # for 1, 2, 3, 4, 6 or 12 shards
cluster:
  zookeeper: ["zookeeper:2181"]
  shards: 2
  auth: {username: trawl, password: "${ZOOKEEPER_PASSWORD}"}
  drain: 10s # longer than it takes the readiness probe to take a pod out of the service
tables:
  items: {kind: kv, source: "s3://example-bucket/items/", key: id, shard: none, fields: {title: text, stock: int}, invert: [stock]}
  similar: {kind: kvv, source: "s3://example-bucket/similar/", key: item, value: neighbour, score: score}
