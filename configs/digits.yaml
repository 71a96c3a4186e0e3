name: digits
about: |
  Handwritten digits

  Do the paper's methods keep their order on digits, and how do nearest neighbours and the vote
  compare?
seed: 2026
data:
  source: digits
features:
  size: [8, 8]
splits:
  count: 10
  train_per_class: 20
noise:
  levels: [0, 0.1, 0.2, 0.3, 0.4, 0.5]
selection: test  # flatters the baselines; the vote has no setting to choose
methods:
  svm: {C: [0.1, 1, 10, 100]}
  src: {}
  group_lasso: {}
  sgrc: {clip: 0.2}
  knn:
    type: sklearn.neighbors.KNeighborsClassifier
    n_neighbors: [1, 3, 5, 9]
    weights: [uniform, distance]
  sgrc_repair: {}
