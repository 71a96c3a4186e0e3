name: comparison-data=source_wine,noise.kind=uniform
seed: 2026
data: {source: wine, name: Wine}
features: {filter: box, kind: pixels, center: false, standardize: true, whiten: false,
  normalize: false}
splits: {count: 5, train_fraction: 0.7}
noise:
  kind: uniform
  levels: [0.2, 0.4]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: validation
metric: error
compare: sgrc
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
  crc:
    type: crc
    lambda: [0.001, 0.01, 0.1, 1, 10, 100, 1000]
  gce:
    type: gce
    q: 0.7
    C: [0.01, 0.1, 1, 10, 100]
  forward:
    type: forward
    matrix: estimated
    C: [0.01, 0.1, 1, 10, 100]
  edited_knn:
    type: edited_knn
    k: [1, 3, 7, 15]
    n_neighbors: [1, 5, 15]
  sgrc_repair: {type: sgrc_repair}
