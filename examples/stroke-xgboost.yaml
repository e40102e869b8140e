# Which depth of XGBoost to release, on the stroke trial by country. It needs the xgboost package,
# and the table that the card names.
datasets: cards/stroke-trial.yaml
splits: natural
ratios: [0, 1]
attacks: [loss, blind, lira, rmia]
models:
  - {name: depth 6, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 6}}
  - {name: depth 3, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 3}}
  - {name: depth 1, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 1}}
fdi: {enabled: false}
