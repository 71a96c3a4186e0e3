name: comparison
about: |
  SGRC among later methods

  Where does SGRC stand among later methods for wrong labels, on eight data sets? Each setting is
  chosen by cross-validation on the noisy labels. Forward correction with the true matrix alone is
  told how the labels were flipped.
seed: 2026
data: {source: yale, name: Yale}
features: {filter: box, kind: pixels, whiten: false}
splits: {count: 5}
noise:
  kind: uniform
  levels: [0.2, 0.4]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: validation
metric: error
compare: SGRC (μ₂ free)
methods:
  svm:
    C: [0.1, 1, 10, 100]
    gamma: [0.01, 0.1, 1, 3, 10]
  src:
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 1, 1.5]
  group_lasso:
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 1, 3, 10]
  sgrc:
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.9]
  SGRC (μ₂ free):
    type: sgrc
    lambda: [0.001, 0.05]
    mu2: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
  crc:
    lambda: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
  Logistic regression:
    type: forward
    matrix: identity
    C: [0.01, 0.1, 1, 10, 100]
  gce:
    C: [0.01, 0.1, 1, 10, 100]
  forward:
    C: [0.01, 0.1, 1, 10, 100]
  Forward (true matrix):
    type: forward
    matrix: study
    C: [0.01, 0.1, 1, 10, 100]
  edited_knn:
    k: [1, 3, 7, 15]
    n_neighbors: [1, 5, 15]
  sgrc_repair: {}
sweep:
  data:
  - source: yale
    name: Yale
    features: {size: 7}
    splits: {train_per_class: 8}
  - source: orl
    name: ORL
    features: {size: 7}
    splits: {train_per_class: 7}
  - source: yaleb
    name: Extended Yale B
    features: {size: 10}
    splits: {train_per_class: 8, test_per_class: 5}
  - source: digits
    name: Digits
    splits: {train_per_class: 20, test_per_class: 20}
  - source: agnews
    name: AG News
    label: gt
    splits: {train_per_class: 100, test_per_class: 50}
  - source: iris
    name: Iris
    splits: {train_fraction: 0.7}
  - source: wine
    name: Wine
    splits: {train_fraction: 0.7}
  - source: breast_cancer
    name: Breast cancer
    splits: {train_fraction: 0.5}
  noise.kind: [uniform, pair]
