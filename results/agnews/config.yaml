name: agnews
seed: 2026
data: {source: agnews, truth: gt}
features: {filter: box, kind: pixels, center: false, standardize: false, whiten: false,
  normalize: true}
splits: {count: 8, train_fraction: 0.1}
noise: {kind: given}
lambdas: [0.01, 0.05, 0.2, 0.5]
loss: squared
solver: fast
selection: validation
methods:
  svm:
    type: svm
    C: [0.1, 1, 10, 100]
    gamma: scale
    kernel: rbf
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
  sgrc_repair: {type: sgrc_repair}
  Logistic regression:
    type: sklearn.linear_model.LogisticRegression
    C: [0.1, 1, 10, 100]
    max_iter: 1000
