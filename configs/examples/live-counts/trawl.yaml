# Best sellers by a smoothed click-through rate, each shown to a user at most three times a day.
store: ${SHOP}/examples/live-counts/store
data_dir: ${SHOP}/examples/live-counts/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, category: string, brand: string, price: float, stock: int}
    invert: [stock]
  sales: # the shop's log, and then each new purchase
    kind: kv
    source: ${SHOP}/purchases.csv
    key: item
    time: time
    counts:
      heat: {half_life: 365d}
  stats: # send it each view and click
    kind: kv
    key: item
    fields: {type: string}
    counts:
      views: {window: 7d, where: 'type == "view"'}
      clicks: {window: 7d, where: 'type == "click"'}
  shown: # send it each item that a page has shown
    kind: kvv
    key: user
    value: item
    counts:
      n: {window: 24h}
    score: n
