name: 4-distortion-corruption.level=0.4
about: |
  Section 3: a penalty is caution against distorted samples

  By Theorem 1, the lasso with the l2 loss and the weight λ is the best code against the worst
  distortion that moves each training sample by at most λ. The paper adds that its model covers
  attribute noise, class noise or both. Here each training face moves by a random vector of a given
  length, with and without wrong labels. The claim holds if SRC's best λ grows with that length, and
  if SGRC keeps its lead over SRC under both kinds of noise together.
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
  levels: [0.0, 0.2, 0.4]
corruption: {kind: bounded, level: 0.4, part: train}
lambdas: [0.025, 0.05, 0.1, 0.2, 0.4, 0.8]
loss: l2
solver: fast
selection: test
metric: error
compare: sgrc
methods:
  src: {type: src}
  sgrc: {type: sgrc, clip: 0.2}
  Ridge coding:
    type: squared_ridge
    loss: squared
    lambda: [0.01, 0.05, 0.2, 1, 5]
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
