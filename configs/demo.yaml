# The paper's study, and the vote, on the digits inside scikit-learn. Nothing is downloaded.
name: demo
data:
  source: digits
features:
  size: [7, 7]
splits:
  count: 5
  train_per_class: 12
noise:
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
selection: test
methods:
  svm: {C: [0.1, 1, 10, 100]}
  src: {}
  group_lasso: {}
  sgrc: {clip: 0.2}
  sgrc_repair: {}
