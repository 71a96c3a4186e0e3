name: yale-sizes
seed: 0
data: {source: yale}
features:
  size: [4, 4]
  filter: box
  kind: pixels
  whiten: false
splits: {count: 50, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
methods:
  svm:
    C: [0.1, 1, 10, 100]
  src: {}
  group_lasso: {}
  sgrc: {clip: 0.2}
sweep:
  features.size: [4x4, 5x5, 7x7, 10x10, 16x16, 32x32]
