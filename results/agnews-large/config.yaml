name: agnews-large
about: |
  The paper's methods on 7,200 news texts

  Zhou and Cheng compare their methods on 120 faces with labels flipped at random. Does SGRC also
  err less than SRC and the group lasso on sixty times as many texts, where a crowd got a fifth of
  the labels wrong? Predictions are scored against the true labels.
seed: 2026
data: {source: agnews, truth: gt}
features: {filter: box, kind: embedding, encoder: sentence-transformers/all-MiniLM-L6-v2,
  center: false, standardize: false, whiten: false, normalize: true}
splits: {count: 4, train_fraction: 0.72}
noise: {kind: given}
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: validation
metric: error
methods:
  svm:
    type: svm
    C: [0.1, 1, 10]
    gamma: scale
    kernel: rbf
  src:
    type: src
    lambda: [0.1, 0.2, 0.5]
  group_lasso:
    type: group_lasso
    weights: equal
    lambda: [3, 5, 8, 12]
  sgrc:
    type: sgrc
    clip: 0.2
    lambda: [0.05, 0.1, 0.2, 0.4]
  crc:
    type: crc
    lambda: [100, 1000, 10000, 100000]
  Logistic regression:
    type: sklearn.linear_model.LogisticRegression
    C: [0.1, 1, 10]
    max_iter: 1000
