name: repair
about: |
  Repairing the labels first

  On the Yale faces at 7x7, does SGRC gain from training on what the audit chooses, and how does it
  then compare with the vote, which is the audit's own model?
seed: 2026
data: {source: yale}
features:
  size: [7, 7]
  filter: box
  kind: pixels
  center: true
  standardize: false
  whiten: false
  normalize: true
splits: {count: 20, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
methods:
  sgrc: {type: sgrc, clip: 0.2}
  repaired:
    type: repaired
    estimator: {type: sgrc}
    leave_out: true
  sgrc_repair: {type: sgrc_repair}
