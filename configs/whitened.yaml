name: whitened
about: |
  Whitened Yale faces

  Do the paper's methods keep their order on whitened pixels, and how do nearest neighbours and the
  vote compare?
seed: 2026
data:
  source: yale
features:
  size: [7, 7]
  whiten: true
splits:
  count: 50
  train_per_class: 8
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
