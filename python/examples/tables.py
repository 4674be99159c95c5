"""Fills the gaps in a table, finds its odd row, and predicts a column with intervals."""

import numpy as np
import pandas as pd

import evia

generator = np.random.default_rng(0)
rooms = generator.integers(1, 7, 400)
district = generator.choice(["centre", "harbour", "hills"], 400)
area = 18 * rooms + generator.normal(15, 6, 400)
price = area * np.where(district == "centre", 6.0, 3.5) + generator.normal(0, 20, 400)
houses = pd.DataFrame({"district": district, "rooms": rooms, "area": area.round(1), "price": price.round()})

survey = houses.mask(generator.random(houses.shape) < 0.15)
imputer = evia.Imputer().fit(survey)
print(imputer.transform(survey).head())
print("mean area in each completed table:", [round(float(it.area.mean()), 1) for it in imputer.sample(survey, 8)])
imputer.report("report.html")

ledger = houses.copy()
ledger.loc[123, "area"] *= 10
scores = evia.AnomalyDetector().fit(ledger).scores_
print(scores.nsmallest(3, "p_value")[["p_value", "top_column", "observed", "expected"]])

X, y = houses.drop(columns="price"), houses.price
print(evia.Regressor().fit(X[:300], y[:300]).predict_distribution(X[300:305], y[300:305]))
