"""Do the corrected mean and the information penalty help, or does the seed matter more?

Repeats D. Kruchinin's comparison (2017). The penalty is tried with both signs.
"""

import argparse

import study_data
import xgboost

import slimboost

parser = argparse.ArgumentParser(description=__doc__)
study_data.add_arguments(parser)
parser.add_argument("--seeds", type=int, default=20)
parser.add_argument("--trees", type=int, help="400 for a file, 40 for flights")
parser.add_argument("--rate", type=float, help="0.05 for a file, 0.1 for flights")
parser.add_argument("--penalty", type=float, default=3.0, help="the information penalty's size")
parser.add_argument("--jobs", type=int, default=1, help="fits to run at once")
parser.add_argument("--plot", help="an image file to write")
arguments = parser.parse_args()

X, y, two_classes = study_data.load(arguments, n_flights=4000)
trees, rate = (400, 0.05) if arguments.data else (40, 0.1)
shape = {
    "n_estimators": 5 if arguments.quick else arguments.trees or trees,
    "learning_rate": arguments.rate or rate,
    "max_depth": 6,
    "n_jobs": 1,
}
Oblivious = slimboost.ObliviousClassifier if two_classes else slimboost.ObliviousRegressor
XGBoost = xgboost.XGBClassifier if two_classes else xgboost.XGBRegressor
bare = shape | {"l2_regularization": 0, "split_noise": 0}
penalty = arguments.penalty

comparison = slimboost.compare_seeds(
    {
        "XGBoost": XGBoost(**shape, enable_categorical=True),
        "no regulariser": Oblivious(**bare),
        "corrected mean": Oblivious(**bare, corrected_mean=True),
        f"information penalty {penalty:+g}": Oblivious(**bare, information_penalty=penalty),
        f"information penalty {-penalty:+g}": Oblivious(**bare, information_penalty=-penalty),
        "slimboost's defaults": Oblivious(**shape),
    },
    X,
    y,
    seeds=3 if arguments.quick else arguments.seeds,
    scoring="roc_auc" if two_classes else "neg_root_mean_squared_error",
    n_jobs=arguments.jobs,
)
print(f"{len(X):,} rows, {shape['n_estimators']} trees at rate {shape['learning_rate']}")
print(comparison)
if arguments.plot:
    comparison.plot().savefig(arguments.plot, dpi=120)
