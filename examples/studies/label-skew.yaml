# Whether it is the sites' features or their class shares that weaken the paper's attack.
splits: [natural, within-class, uniform]
ratios: 0
attacks: [nasr, loss]
fdi: {enabled: false}
