"""The best CatBoost classifier whose file is at most 50 kB."""

import catboost
from flights import CATEGORIES, load_flights
from sklearn.model_selection import train_test_split

import slimboost

X, delay = load_flights(20_000)
X, X_val, y, y_val = train_test_split(X, delay > 15, random_state=0)
model = catboost.CatBoostClassifier(
    iterations=200, cat_features=CATEGORIES, verbose=False, allow_writing_files=False
).fit(X, y)

result = slimboost.compress(model, X, y, eval_set=(X_val, y_val), max_bytes=50_000)
print(result)

result.save("small.cbm")
small = catboost.CatBoostClassifier().load_model("small.cbm")  # loading it needs no slimboost
print(small.predict_proba(X_val[:3]))
