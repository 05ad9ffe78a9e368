# A catalogue's search page with facets, and suggestions while the user types.
store: ${SHOP}/examples/catalogue/store
data_dir: ${SHOP}/examples/catalogue/data
tables:
  items:
    kind: kv
    source: ${SHOP}/items.csv
    key: item
    fields:
      title: {type: text, language: english}
      brand_words: {type: text, language: any, column: brand}
      brand: string
      category: string
      price: float
      stock: int
    invert: [title, brand_words, brand, category, stock]
