"""LightGBM's side of the model benchmark.

Usage: python peer.py FOLDER TREES LEAVES FEATURES BATCHES CANDIDATES

Trains a classifier on synthetic data, and writes FOLDER/model.txt and FOLDER/batches.json, which holds batches of
candidates with their predictions. Then it prints LightGBM's version and, for each line that it reads, the seconds that
predicting every batch once takes on one thread.
"""

import json
import sys
import time
from pathlib import Path

import lightgbm as lgb
import numpy as np

TRAINING_ROWS = 50_000


def train(rng: np.random.Generator, trees: int, leaves: int, features: int) -> lgb.Booster:
    rows = rng.normal(size=(TRAINING_ROWS, features))
    signal = (np.sin(rows) + rows * np.roll(rows, 1, axis=1) / 2) @ rng.normal(size=features)
    clicked = signal + rng.normal(size=TRAINING_ROWS) > 0
    booster = lgb.train({"objective": "binary", "num_leaves": leaves, "verbose": -1, "num_threads": 1},
                        lgb.Dataset(rows, clicked), trees)
    if [tree["num_leaves"] for tree in booster.dump_model()["tree_info"]] != [leaves] * trees:
        sys.exit(f"training did not give {trees} trees of {leaves} leaves")
    return booster


def main(folder: Path, trees: int, leaves: int, features: int, batches: int, candidates: int) -> None:
    rng = np.random.default_rng(1)
    train(rng, trees, leaves, features).save_model(folder / "model.txt")
    booster = lgb.Booster(model_file=folder / "model.txt")
    inputs = rng.normal(size=(batches, candidates, features))
    (folder / "batches.json").write_text(json.dumps([
        {"columns": rows.T.tolist(), "predictions": np.asarray(booster.predict(rows, num_threads=1)).tolist()}
        for rows in inputs
    ]))
    print(lgb.__version__, flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        for rows in inputs:
            booster.predict(rows, num_threads=1)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
