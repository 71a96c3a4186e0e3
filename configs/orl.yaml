name: orl
about: |
  The ORL faces

  Do the paper's methods keep their order on other faces, and how do nearest neighbours and the vote
  compare?
seed: 2026
data:
  source: orl
features:
  size: [7, 7]
splits:
  count: 10
  train_per_class: 7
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
