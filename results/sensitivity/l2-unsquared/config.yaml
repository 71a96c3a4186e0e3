name: l2-unsquared
about: |
  Unsquared ℓ₂ penalty

  The paper's penalty is written with "l2". Does SGRC keep its lead if that means the norm, and not
  its square?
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
splits: {count: 50, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
compare: sgrc
methods:
  svm:
    type: svm
    C: [0.1, 1, 10, 100]
    gamma: scale
    kernel: rbf
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc:
    type: sgrc
    clip: 0.2
    l2: norm
    lambda: [0.001, 0.01, 0.1, 0.2, 0.4, 0.6, 0.8]
