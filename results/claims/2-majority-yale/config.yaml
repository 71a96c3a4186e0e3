name: 2-majority-yale
about: |
  Theorem 4 on the Yale faces

  The theorem needs classes of similar samples. How similar are Yale's, how many predictions
  provably survive one changed label, and does the margin τ turn at one half here too? The noise and
  the settings are those of the study on synthetic classes. There, samples of different classes are
  uncorrelated, so the comparable figure is the excess correlation, (within − between) / (1 −
  between).
seed: 0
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
  kind: pair
  levels: [0.0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75]
lambdas: [0.05]
loss: squared
solver: fast
selection: validation
metric: error
measures: [margin, certified, ../../../configs/claims/claim_measures.correlations]
compare: sgrc
methods:
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
  Ridge coding: {type: squared_ridge, lambda: 0.95}
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
