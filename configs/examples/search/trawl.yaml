# Text search, re-ranked for the user.
store: ${SHOP}/examples/search/store
data_dir: ${SHOP}/examples/search/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [title, price, stock]
  item_vectors:
    kind: dense
    source: ${SHOP}/sources/item_vectors.parquet
    key: id
    vector: vector
    metric: dot
  user_vectors:
    kind: dense
    source: ${SHOP}/sources/user_vectors.parquet
    key: id
    vector: vector
    metric: dot
