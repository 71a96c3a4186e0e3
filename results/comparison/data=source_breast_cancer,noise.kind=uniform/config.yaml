name: comparison-data=source_breast_cancer,noise.kind=uniform
about: |
  SGRC among later methods

  Where does SGRC stand among later methods for wrong labels, on eight data sets? Each setting is
  chosen by cross-validation on the noisy labels. Forward correction with the true matrix alone is
  told how the labels were flipped.
seed: 2026
data: {source: breast_cancer, name: Breast cancer}
features: {filter: box, kind: pixels, center: false, standardize: true, whiten: false,
  normalize: false}
splits: {count: 5, train_fraction: 0.5}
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
    type: svm
    C: [0.1, 1, 10, 100]
    gamma: [0.01, 0.1, 1, 3, 10]
    kernel: rbf
  src:
    type: src
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 1, 1.5]
  group_lasso:
    type: group_lasso
    weights: equal
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 1, 3, 10]
  sgrc:
    type: sgrc
    clip: 0.2
    lambda: [0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.9]
  SGRC (μ₂ free):
    type: sgrc
    clip: 0.2
    lambda: [0.001, 0.05]
    mu2: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
  crc:
    type: crc
    lambda: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
  Logistic regression:
    type: forward
    matrix: identity
    C: [0.01, 0.1, 1, 10, 100]
  gce:
    type: gce
    q: 0.7
    C: [0.01, 0.1, 1, 10, 100]
  forward:
    type: forward
    matrix: estimated
    C: [0.01, 0.1, 1, 10, 100]
  Forward (true matrix):
    type: forward
    matrix: study
    C: [0.01, 0.1, 1, 10, 100]
  edited_knn:
    type: edited_knn
    k: [1, 3, 7, 15]
    n_neighbors: [1, 5, 15]
  sgrc_repair: {type: sgrc_repair}
