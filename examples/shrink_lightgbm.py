"""The smallest LightGBM classifier whose log-loss is within 1% of the original's."""

import lightgbm
from flights import load_flights
from sklearn.model_selection import train_test_split

import slimboost

X, delay = load_flights(20_000)
X, X_val, y, y_val = train_test_split(X, delay > 15, random_state=0)
model = lightgbm.LGBMClassifier(n_estimators=200, learning_rate=0.03, verbose=-1).fit(X, y)

result = slimboost.compress(model, X, y, eval_set=(X_val, y_val), max_loss=0.01)
print(result)

print(result.model.predict_proba(X_val[:3]))  # an LGBMClassifier, like the one that went in
result.save("small.txt")
