"""Trains small LightGBM and XGBoost models on synthetic data and records the libraries' own predictions.

Usage: python generate.py FOLDER [SCALE]

FOLDER/cases.json.gz gets the rows to score and, per model, its saved text with either its predictions or the
words that its refusal must hold. SCALE multiplies the rows and the trees; the committed file has 1.
"""

import gzip
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lightgbm as lgb
import numpy as np
import xgboost as xgb
from numpy.typing import NDArray

type Array = NDArray[np.float64]
Params = dict[str, Any]
Case = dict[str, Any]

NAMES = ["price", "gappy", "sparse", "count", "brand", "colour"]
CATEGORICAL = [4, 5]
TRAINING_ROWS = 3000
GROUP_ROWS = 20
AWKWARD = [np.nan, 0.0, -0.0, 1e-36, -1e-36, -float(np.float32(1e-35)), 1e-30, -0.5, -1.0, 0.5, 1.0, 2.0, 2.7,
           1 - 1e-12, 3 - 1e-12, 31.0, 32.0, 500.0, 2.0**24, 3e9, 1e30, -1e30]

# Each model: its name, the kind of label that it learns, and its parameters.
LIGHTGBM: list[tuple[str, str, Params]] = [
    *[(name, "real", {"objective": name}) for name in ["regression", "regression_l1", "huber", "fair", "quantile", "mape"]],
    *[(f"{name}-sqrt", "real", {"objective": name, "reg_sqrt": True}) for name in ["regression", "huber", "quantile"]],
    *[(name, "positive", {"objective": name}) for name in ["poisson", "gamma", "tweedie"]],
    ("poisson-sqrt", "positive", {"objective": "poisson", "reg_sqrt": True}),
    *[(name, "binary", {"objective": name})
      for name in ["binary", "cross_entropy", "cross_entropy_lambda", "lambdarank", "rank_xendcg"]],
    ("binary-sigmoid", "binary", {"objective": "binary", "sigmoid": 0.7}),
    ("custom", "real", {"objective": lambda scores, data: (scores - data.get_label(), np.ones_like(scores))}),
    ("zero-as-missing", "real", {"zero_as_missing": True, "num_leaves": 31}),
    ("no-missing", "real", {"use_missing": False, "num_leaves": 31}),
    ("forest", "binary", {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}),
    ("dart", "real", {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
    ("single-leaf", "real", {"min_gain_to_split": 1e9}),
    ("large-trees", "real", {"num_leaves": 300, "min_data_in_leaf": 2}),
    ("multiclass", "class", {"objective": "multiclass", "num_class": 3}),
    ("one-against-all", "class", {"objective": "multiclassova", "num_class": 3}),
    ("linear", "real", {"linear_tree": True}),
]
XGBOOST: list[tuple[str, str, Params]] = [
    *[(name, "real", {"objective": name}) for name in ["reg:squarederror", "reg:pseudohubererror", "reg:absoluteerror"]],
    ("reg:quantileerror", "real", {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
    *[(name, "positive", {"objective": name})
      for name in ["reg:squaredlogerror", "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft"]],
    *[(name, "binary", {"objective": name}) for name in [
        "binary:logistic", "reg:logistic", "binary:logitraw", "binary:hinge", "rank:pairwise", "rank:ndcg", "rank:map"]],
    ("base-score", "binary", {"objective": "binary:logistic", "base_score": 0.03}),
    ("one-hot", "real", {"max_cat_to_onehot": 100, "max_depth": 5}),
    ("dart", "binary", {"objective": "binary:logistic", "booster": "dart", "rate_drop": 0.5}),
    ("forest", "real", {"num_parallel_tree": 3, "subsample": 0.6}),
    ("pruned-unnamed", "real", {"tree_method": "exact", "gamma": 30, "max_depth": 6}),
    ("single-leaf", "real", {"gamma": 1e9}),
    ("large-trees", "real", {"max_depth": 11, "lambda": 0}),
    ("multiclass", "class", {"objective": "multi:softprob", "num_class": 3}),
    ("quantiles", "real", {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}),
    ("linear-unnamed", "real", {"booster": "gblinear"}),
]
REFUSALS = {"multiclass": "multiclass", "one-against-all": "multiclass", "linear": "linear trees",
            "quantiles": "multi-output", "linear-unnamed": "gblinear"}


def make_rows(rng: np.random.Generator, count: int) -> Array:
    rows = rng.normal(size=(count, len(NAMES))).round(3)
    rows[rng.random(count) < 0.2, 1] = np.nan
    rows[rng.random(count) < 0.5, 2] = 0
    for column, values in [(3, 6), (4, 70), (5, 3)]:
        rows[:, column] = rng.integers(0, values, count)
    rows[rng.random(count) < 0.1, 4] = np.nan
    return rows


def make_labels(rng: np.random.Generator, rows: Array) -> dict[str, Array]:
    price, gappy, sparse, count, brand, colour = rows.T
    real = (price + np.nan_to_num(gappy, nan=1.5) + np.where(sparse == 0, -1.5, sparse) + np.cos(2 * count)
            + np.nan_to_num(1.5 * np.sin(7 * brand), nan=2) + 2 * (colour == 0) + rng.normal(size=len(rows)))
    return {"real": real, "positive": np.exp(real / 4), "binary": (real > 1).astype(float),
            "class": np.digitize(real, [-1, 1]).astype(float)}


def lightgbm_cases(rows: Array, labels: dict[str, Array], queries: Array, rounds: int) -> Iterator[Case]:
    for name, label, params in LIGHTGBM:
        data = lgb.Dataset(rows, labels[label], feature_name=NAMES, categorical_feature=CATEGORICAL,
                           group=[GROUP_ROWS] * (len(rows) // GROUP_ROWS))
        defaults = {"num_leaves": 9, "min_data_per_group": 10, "num_threads": 1, "verbose": -1}
        booster = lgb.train(defaults | params, data, rounds)
        yield make_case("lightgbm", name, booster.model_to_string(), NAMES, np.asarray(booster.predict(queries)))


def xgboost_cases(rows: Array, labels: dict[str, Array], queries: Array, rounds: int) -> Iterator[Case]:
    for name, label, params in XGBOOST:
        columns: Params = {}
        if not name.endswith("unnamed"):
            types = ["c" if i in CATEGORICAL else "q" for i in range(len(NAMES))]
            columns = {"feature_names": NAMES, "feature_types": types, "enable_categorical": True}
        data = xgb.DMatrix(rows, labels[label], label_lower_bound=labels[label], label_upper_bound=labels[label], **columns)
        if name.startswith("rank:"):
            data.set_group([GROUP_ROWS] * (len(rows) // GROUP_ROWS))
        booster = xgb.train({"max_depth": 3, "nthread": 1, "verbosity": 0} | params, data, rounds)
        names = columns.get("feature_names", [f"f{i}" for i in range(len(NAMES))])
        predictions = booster.predict(xgb.DMatrix(queries, **columns))
        yield make_case("xgboost", name, booster.save_raw("json").decode(), names, predictions)


def make_case(library: str, name: str, model: str, features: list[str], predictions: NDArray[Any]) -> Case:
    case: Case = {"name": f"{library}/{name}", "model": model}
    if name in REFUSALS:
        return case | {"refusal": REFUSALS[name]}
    return case | {"features": features, "predictions": predictions.tolist()}


def main(folder: Path, scale: int) -> None:
    rng = np.random.default_rng(scale)
    rows = make_rows(rng, TRAINING_ROWS)
    labels = make_labels(rng, rows)
    queries = make_rows(rng, 300 * scale)
    awkward = rng.random(queries.shape) < 0.2
    queries[awkward] = rng.choice(AWKWARD, awkward.sum())
    rounds = 3 * scale
    document = {
        "libraries": {"lightgbm": lgb.__version__, "xgboost": xgb.__version__},
        "columns": [[None if np.isnan(v) else v for v in column] for column in queries.T.tolist()],
        "cases": [*lightgbm_cases(rows, labels, queries, rounds), *xgboost_cases(rows, labels, queries, rounds)],
    }
    (folder / "cases.json.gz").write_bytes(gzip.compress(json.dumps(document).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1)
