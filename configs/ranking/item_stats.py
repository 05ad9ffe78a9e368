"""Writes sources/stats.parquet in each folder that `trawl derive` wrote, from its history alone.

Usage: python item_stats.py FOLDER...
"""

import sys
from pathlib import Path

import pandas as pd


def item_stats(pairs: pd.DataFrame) -> pd.DataFrame:
    days = (pairs["time"].max() - pairs["time"]).dt.total_seconds() / 86400
    # An item means more to a user who has few. Without this, wholesalers decide what is popular.
    size = pairs.groupby("user")["item"].transform("size")
    items = pairs["item"]

    def faded(half_life: int, power: float) -> pd.Series:
        return (0.5 ** (days / half_life) / size**power).groupby(items).sum()

    stats = pd.DataFrame({f"heat{half_life}": faded(half_life, 0.7) for half_life in (4, 14, 45)})
    stats /= stats.max()
    return stats.assign(
        rise2=faded(2, 0) / faded(30, 0),
        rise7=faded(7, 0) / faded(30, 0),
        once=(pairs["weight"] == 1).groupby(items).mean(),
        light=(size**-0.5).groupby(items).mean(),
    )


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        history = pd.read_parquet(folder / "sources/history.parquet")
        item_stats(history).reset_index().to_parquet(folder / "sources/stats.parquet")
