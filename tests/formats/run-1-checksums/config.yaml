name: with-checksums
seed: 0
data: {source: digits}
features: {filter: box, kind: pixels, center: true, standardize: false, whiten: false,
  normalize: true}
splits: {count: 2, train_per_class: 3, test_per_class: 5}
noise:
  kind: uniform
  levels: [0.2]
lambdas: [0.1]
loss: squared
solver: fast
selection: validation
metric: macro_f1
methods:
  sgrc: {type: sgrc, clip: 0.2}
  edited_knn:
    type: edited_knn
    k: 3
    n_neighbors: [1, 3]
