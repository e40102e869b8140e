# Every attack on every kind of target. Those that need gradients skip the scikit-learn models.
datasets: students
splits: natural
attacks: [nasr, loss, blind, shadow, lira, lira-joint, lira-offline, rmia, rmia-offline, trajectory,
  insider, insider-shared]
models: [federated, central, logistic, forest, boosting]
