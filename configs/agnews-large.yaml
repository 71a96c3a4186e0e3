name: agnews-large
about: |
  The paper's methods on 7,200 news texts

  Zhou and Cheng compare their methods on 120 faces with labels flipped at random. Does SGRC also
  err less than SRC and the group lasso on sixty times as many texts, where a crowd got a fifth of
  the labels wrong? Predictions are scored against the true labels.
seed: 2026
data:
  source: agnews
  truth: gt
features:
  kind: embedding
splits:
  count: 4
  train_fraction: 0.72
noise:
  kind: given
selection: validation  # on the crowd's labels, so no choice has seen a true one
# The grids were set from cross-validation errors alone.
methods:
  svm: {C: [0.1, 1, 10]}
  src: {lambda: [0.1, 0.2, 0.5]}
  group_lasso: {lambda: [3, 5, 8, 12]}  # a class of 1,800 samples pulls far harder than one sample
  sgrc: {clip: 0.2, lambda: [0.05, 0.1, 0.2, 0.4]}
  crc: {lambda: [100, 1000, 10000, 100000]}
  Logistic regression:
    type: sklearn.linear_model.LogisticRegression
    C: [0.1, 1, 10]
    max_iter: 1000
