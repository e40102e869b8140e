# What more clients, more local epochs and DP-SGD do against those who watch the training.
datasets: heart
splits: natural
ratios: 0
attacks: [loss, insider, insider-shared]
models: [federated, {local_epochs: 5}, {local_epochs: 20}, {epsilon: 8}, {epsilon: 2}]
fdi: {enabled: false}
variations:
  - models: federated
    roles:
      - {target: VA, attacker: CH, other_clients: HU}
      - {target: VA, attacker: CH, other_clients: [HU, CL]}
