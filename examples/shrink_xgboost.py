"""The best XGBoost regressor of at most 20 trees."""

import xgboost
from flights import load_flights
from sklearn.model_selection import train_test_split

import slimboost

X, delay = load_flights(20_000)
X, X_val, y, y_val = train_test_split(X, delay, random_state=0)
model = xgboost.XGBRegressor(
    n_estimators=200, learning_rate=0.03, max_depth=4, enable_categorical=True
).fit(X, y)

result = slimboost.compress(model, X, y, eval_set=(X_val, y_val), max_trees=20)
print(result)

result.save("small.ubj")
small = xgboost.XGBRegressor(enable_categorical=True)
small.load_model("small.ubj")  # loading it needs no slimboost
print(small.predict(X_val[:3]))
