# What XGBoost gives away at each depth, by its answers and by its file, on the stroke trial by
# country. It needs the xgboost package, and the table that the card names.
datasets: cards/stroke-trial.yaml
splits: natural
ratios: [0]
seeds: 5
attacks: [loss, lira, rmia, file, file-alone]
models:
  - {name: depth 6, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 6}}
  - {name: depth 3, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 3}}
  - {name: depth 1, kind: estimator, estimator: "xgboost:XGBClassifier", params: {max_depth: 1}}
  - {kind: logistic}
fdi: {enabled: false}
