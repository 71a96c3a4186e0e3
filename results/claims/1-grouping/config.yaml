name: 1-grouping
about: |
  Definition 3 and Theorem 3: similar samples share their weight

  Zhou and Cheng (NIPS 2010) say that the lasso picks a few of many similar samples, while SGRC's
  code is sparse and yet gives similar samples similar weights. Is that so on their Yale faces? The
  claim holds if, at every λ, SGRC's weights are more equal than SRC's (a lower grouping), and if it
  has fewer of them than ridge coding. claim.png, in this study's folder, shows the codes of one
  query.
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
  kind: uniform
  levels: [0.2]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
measures: [nonzeros, grouping]
compare: sgrc
methods:
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
  Ridge coding:
    type: squared_ridge
    lambda: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 1]
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
