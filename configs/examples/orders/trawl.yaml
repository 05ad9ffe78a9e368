# A member's orders over months. The last 9 months are served, and the last 2 of them from memory.
store: ${SHOP}/examples/orders/store
data_dir: ${SHOP}/examples/orders/data
tables:
  lines:
    kind: kv
    source: ${SHOP}/purchases.csv
    key: [order, item]
    fields:
      order: string
      item: string
      member: {type: string, column: user}
      at: {type: time, column: time}
    invert: [member, at]
    partition: {by: at, every: month, keep: 9, hot: 2}
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields: {title: text, price: float}
