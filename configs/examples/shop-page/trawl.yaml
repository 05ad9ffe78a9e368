# A page with business rules, and an experiment on its ranker.
store: ${SHOP}/examples/shop-page/store
data_dir: ${SHOP}/examples/shop-page/data
experiments:
  page:
    by: user
    salt: ranker-1
    variants:
      - {name: control, dag: by_relevance, share: 50}
      - {name: price_fit, dag: by_price_fit, share: 50}
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [stock]
  history: {kind: kvv, source: "${SHOP}/sources/history.parquet", key: user, value: item, score: time}
  similar: {kind: kvv, source: "${SHOP}/sources/similar.parquet", key: item, value: neighbour, score: score}
  popular: {kind: kvv, source: "${SHOP}/sources/popular.parquet", key: list, value: item, score: score}
  ads: {kind: kvv, source: ads.csv, key: placement, value: item, score: bid}
  shelves: {kind: kvv, source: shelves.csv, key: shop, value: item}
  shops:
    kind: kv
    source: shops.csv
    key: shop
    fields: {lat: float, lon: float, zone: string, opens: int, closes: int}
