"""Fits softmax regression to the digits, and saves it as JSON, which any image can read."""

import json
import os
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

images, labels = load_digits(return_X_y=True)
model = LogisticRegression(max_iter=1000).fit(images / 16, labels)
weights = {"weights": model.coef_.tolist(), "biases": model.intercept_.tolist()}
Path(os.environ["ROTA_OUTPUT_DIR"], "model.json").write_text(json.dumps(weights))
