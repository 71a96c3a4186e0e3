name: demo
about: |
  The paper's study on handwritten digits

  Which of the four methods of Zhou and Cheng (NIPS 2010), and the vote, errs least as more training
  labels are wrong? The digits come with scikit-learn, so nothing is downloaded.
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
