# Items like the one on a product page.
store: ${SHOP}/examples/similar-items/store
data_dir: ${SHOP}/examples/similar-items/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [price, stock]
  similar:
    kind: kvv
    source: ${SHOP}/sources/similar.parquet
    key: item
    value: neighbour
    score: score
  item_vectors:
    kind: dense
    source: ${SHOP}/sources/item_vectors.parquet
    key: id
    vector: vector
    metric: cosine
    ann: hnsw
