name: digits
about: |
  Handwritten digits

  Do the paper's methods keep their order on digits, and how do nearest neighbours and the vote
  compare?
seed: 2026
data: {source: digits}
features:
  size: [8, 8]
  filter: box
  kind: pixels
  center: true
  standardize: false
  whiten: false
  normalize: true
splits: {count: 10, train_per_class: 20}
noise:
  kind: uniform
  levels: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
methods:
  svm:
    type: svm
    C: [0.1, 1, 10, 100]
    gamma: scale
    kernel: rbf
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
  knn:
    type: sklearn.neighbors.KNeighborsClassifier
    n_neighbors: [1, 3, 5, 9]
    weights: [uniform, distance]
  sgrc_repair: {type: sgrc_repair}
