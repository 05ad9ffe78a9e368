  stats: # item -> how it has sold, from item_stats.py
    kind: kv
    source: sources/stats.parquet
    key: item
    fields: {heat4: float, heat14: float, heat45: float, rise2: float, rise7: float, once: float, light: float}

