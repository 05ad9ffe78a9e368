"""Trains models on a pandas frame with category columns, and records the libraries' own predictions.

Usage: python frames.py FOLDER

FOLDER gets items.jsonl, a file for each model, and cases.json with each one's predictions for the items.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
import scipy.sparse
import xgboost as xgb

type Case = tuple[str, Any, list[str], Any]  # its file, its model, its features and its predictions

ROWS = 2000
CATEGORIES = ["brand", "shelf"]


def make_frame(rng: np.random.Generator) -> pd.DataFrame:
    frame = pd.DataFrame({
        "price": np.where(rng.random(ROWS) < 0.3, 0, rng.normal(size=ROWS).round(2)),
        "brand": pd.Categorical(rng.choice(["é", "b c", "日本", "x", 'q"'], ROWS)),
        "shelf": pd.Categorical(rng.choice([20, 5, -7, 1, 0, 300], ROWS)),
        "size": pd.Categorical(rng.choice(["s", "m", "l"], ROWS), ["s", "m", "l"], ordered=True),
        "fresh": pd.Categorical(rng.choice([True, False], ROWS)),
        "litres": pd.Categorical(rng.choice([0.5, 1.0, 2.0], ROWS)),
    })
    frame.loc[rng.random(ROWS) < 0.1, "brand"] = None
    return frame


def cases(frame: pd.DataFrame, rng: np.random.Generator) -> Iterator[Case]:
    label = np.where(frame.price == 0, 3, frame.price) + rng.normal(size=ROWS)
    for name in frame.columns[1:]:
        label += 2 * rng.normal(size=7)[frame[name].cat.codes]
    # Training never meets one brand, and the libraries read it as missing.
    known = frame.assign(brand=frame.brand.cat.remove_categories("x"))
    for name, columns in [("plain", ["price", *CATEGORIES]), ("ordered", list(frame.columns))]:
        booster = lgb.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(known[columns], label), 20)
        yield f"{name}.txt", booster, columns, booster.predict(frame[columns])

    columns = ["price", *CATEGORIES, "size"]
    half = ROWS // 2
    settings: dict[str, dict[str, Any]] = {
        "stopped": {}, "forest": {"num_parallel_tree": 3}, "dart": {"booster": "dart"}, "zero": {"missing": 0}}
    for name, params in settings.items():
        model = xgb.XGBRegressor(n_estimators=60, learning_rate=0.8, early_stopping_rounds=3, n_jobs=1, verbosity=0,
                                 enable_categorical=True, **params)
        model.fit(known[columns][:half], label[:half], eval_set=[(known[columns][half:], label[half:])], verbose=False)
        assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
        yield f"{name}.json", model, columns, model.predict(known[columns])

    sparse = xgb.DMatrix(scipy.sparse.csr_matrix(frame[["price"]].to_numpy()), label, feature_names=["price"])
    trees = xgb.train({"nthread": 1}, sparse, 5)
    yield "zero_sparse.json", trees, ["price"], trees.predict(sparse)


def main(folder: Path) -> None:
    rng = np.random.default_rng(1)
    frame = make_frame(rng)
    frame.reset_index(names="id").to_json(folder / "items.jsonl", orient="records", lines=True)
    recorded = []
    for file, model, features, predictions in cases(frame, rng):
        model.save_model(folder / file)
        recorded.append({"file": file, "features": features, "predictions": predictions.tolist()})
    (folder / "cases.json").write_text(json.dumps(recorded))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
