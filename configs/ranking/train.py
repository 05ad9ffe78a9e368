"""Trains a LightGBM model on a file that `trawl dataset` wrote, to predict whether a label is above 0."""

import argparse
from pathlib import Path

import lightgbm as lgb
import pandas as pd

PREFIX = "features."
ROUNDS = 150
# Small, randomised trees: what sells changes between training and serving, and larger ones learn single items.
PARAMS = {
    "objective": "binary", "learning_rate": 0.06, "num_leaves": 15, "min_data_in_leaf": 200, "max_bin": 63,
    "extra_trees": True, "feature_fraction": 0.5, "deterministic": True, "force_row_wise": True, "verbose": -1,
}


def features_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Gives the features the names that the DAG has for them. Text becomes a category, whose labels the model keeps."""
    features = rows[[name for name in rows.columns if name.startswith(PREFIX)]]
    text = features.select_dtypes(exclude="number").columns
    return features.astype(dict.fromkeys(text, "category")).rename(columns=lambda name: name.removeprefix(PREFIX))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--rising", nargs="+", default=[], metavar="FEATURE",
                        help="features of which more must never lower the score")
    args = parser.parse_args()

    rows = pd.read_parquet(args.dataset)
    features = features_of(rows)
    if unknown := set(args.rising) - set(features.columns):
        parser.error(f"--rising names {sorted(unknown)}, but the features are {list(features.columns)}")
    label = rows["label"] > 0
    # Recall is a mean over users, so those who take many items must not drown out the rest.
    weight = (1 + label.groupby(rows["request"]).transform("sum")) ** -0.5
    constraints = {"monotone_constraints": [int(name in args.rising) for name in features.columns]}
    booster = lgb.train(PARAMS | constraints, lgb.Dataset(features, label, weight=weight), ROUNDS)
    booster.save_model(args.model)


if __name__ == "__main__":
    main()
