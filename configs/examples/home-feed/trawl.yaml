# A home feed whose channels each request can choose, for experiments.
store: ${SHOP}/examples/home-feed/store
data_dir: ${SHOP}/examples/home-feed/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [category, stock]
  history:
    kind: kvv
    source: ${SHOP}/sources/history.parquet
    key: user
    value: item
    score: time
  similar:
    kind: kvv
    source: ${SHOP}/sources/similar.parquet
    key: item
    value: neighbour
    score: score
  popular:
    kind: kvv
    source: ${SHOP}/sources/popular.parquet
    key: list
    value: item
    score: score
  item_vectors:
    kind: dense
    source: ${SHOP}/sources/item_vectors.parquet
    key: id
    vector: vector
    metric: cosine
    ann: hnsw
