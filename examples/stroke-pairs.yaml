# Does the attack track heterogeneity? Each pair of seven countries of like size, in the stroke trial.
datasets: cards/stroke-trial.yaml
splits: natural
ratios: [1]
seeds: 3
attacks: [nasr]
knowledge: informed
permutations: 19
sharing: answers
fdi: {enabled: false}
roles:
  - {target: NETH, attacker: SPAI, third_party: POLA}
  - {target: POLA, attacker: SPAI, third_party: SWED}
  - {target: AUSL, attacker: SPAI, third_party: POLA}
  - {target: POLA, attacker: SPAI, third_party: ARGE}
  - {target: NORW, attacker: SPAI, third_party: POLA}
  - {target: POLA, attacker: SPAI, third_party: CZEC}
  - {target: SWED, attacker: SPAI, third_party: NETH}
  - {target: NETH, attacker: SPAI, third_party: AUSL}
  - {target: ARGE, attacker: SPAI, third_party: NETH}
  - {target: NETH, attacker: SPAI, third_party: NORW}
  - {target: CZEC, attacker: SPAI, third_party: NETH}
  - {target: SWED, attacker: SPAI, third_party: AUSL}
  - {target: ARGE, attacker: SPAI, third_party: SWED}
  - {target: SWED, attacker: SPAI, third_party: NORW}
  - {target: CZEC, attacker: SPAI, third_party: SWED}
  - {target: AUSL, attacker: SPAI, third_party: ARGE}
  - {target: NORW, attacker: SPAI, third_party: AUSL}
  - {target: AUSL, attacker: SPAI, third_party: CZEC}
  - {target: NORW, attacker: SPAI, third_party: ARGE}
  - {target: ARGE, attacker: SPAI, third_party: CZEC}
  - {target: CZEC, attacker: SPAI, third_party: NORW}
