# What goes with a basket.
store: ${SHOP}/examples/bought-together/store
data_dir: ${SHOP}/examples/bought-together/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [stock]
  together: # derived with the order in place of the user
    kind: kvv
    source: ${SHOP}/baskets/sources/similar.parquet
    key: item
    value: neighbour
    score: score
