# Where SGRC stands among today's baselines. docs/comparison.md has the finding.
name: comparison
seed: 2026
sweep:
  data:
    - {source: yale, name: Yale, features: {size: 7}, splits: {train_per_class: 8}}
    - {source: orl, name: ORL, features: {size: 7}, splits: {train_per_class: 7}}
    - source: yaleb
      name: Extended Yale B
      features: {size: 10}
      splits: {train_per_class: 8, test_per_class: 5}
    - {source: digits, name: Digits, splits: {train_per_class: 20, test_per_class: 20}}
    - source: agnews
      name: AG News
      label: gt  # the true labels, not the crowd's
      splits: {train_per_class: 100, test_per_class: 50}
    - {source: iris, name: Iris, splits: {train_fraction: 0.7}}
    - {source: wine, name: Wine, splits: {train_fraction: 0.7}}
    - {source: breast_cancer, name: Breast cancer, splits: {train_fraction: 0.5}}
  noise.kind: [uniform, pair]
splits:
  count: 5
noise:
  levels: [0.2, 0.4]
selection: validation  # on the noisy training labels, so no choice has seen a true label
compare: sgrc
# The grids were set from cross-validation errors alone, before any test error was seen.
methods:
  svm: {C: [0.1, 1, 10, 100], gamma: [0.01, 0.1, 1, 3, 10]}
  src: {lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 1, 1.5]}
  group_lasso: {lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 1, 3, 10]}
  sgrc: {lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.9]}
  crc: {lambda: [0.001, 0.01, 0.1, 1, 10, 100, 1000]}
  gce: {C: [0.01, 0.1, 1, 10, 100]}
  forward: {C: [0.01, 0.1, 1, 10, 100]}
  edited_knn: {k: [1, 3, 7, 15], n_neighbors: [1, 5, 15]}
  sgrc_repair: {}  # the vote
