parts: 2
tables:
  items:
    kind: kv
    source: items.csv
    key: id
    fields: {title: text, tags: {type: strings, split: "|"}, price: float, live: bool, added: time, edition: int}
    invert: [title, tags, price]
    version: edition
  similar: {kind: kvv, source: similar.csv, key: item, value: other, score: weight}
  graph: {kind: dense, source: vectors.csv, key: id, vector: v, metric: l2, ann: {type: hnsw, m: 4}}
  lists: {kind: dense, source: vectors.csv, key: id, vector: v, metric: l2, ann: ivf}
  shown: {kind: kvv, key: user, value: item, time: at, counts: {n: {window: 30d}}, score: n}
  orders:
    kind: kv
    source: items.csv
    key: id
    fields: {title: {type: text, language: english}, added: time}
    invert: [title]
    partition: {by: added, every: month, hot: 1}
  viewed: {kind: kv, key: item, time: at, counts: {n: {window: 30d}}}
aliases: {sales: orders}
events: {views: {time: at, tables: {shown: {}, viewed: {}}}}
