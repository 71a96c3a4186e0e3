name: repair
about: |
  Repairing the labels first

  On the Yale faces at 7x7, does SGRC gain from training on what the audit chooses, and how does it
  then compare with the vote, which is the audit's own model?
seed: 2026
data:
  source: yale
features:
  size: [7, 7]
splits:
  count: 20
  train_per_class: 8
noise:
  levels: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
selection: test  # as in the paper; it flatters SGRC, since the vote has no setting to choose
methods:
  sgrc: {}
  repaired: {estimator: {type: sgrc}}
  sgrc_repair: {}  # the vote
