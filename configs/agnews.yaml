name: agnews
about: |
  The paper's methods on 1,000 news texts

  A crowd gave the labels, and got a fifth of them wrong. Which method errs least against the true
  labels, from the texts' word counts alone?
seed: 2026
data:
  source: agnews
  truth: gt
splits:
  count: 8
  train_fraction: 0.1
noise:
  kind: given
lambdas: [0.01, 0.05, 0.2, 0.5]
selection: validation  # on the crowd's labels, so no choice has seen a true one
methods:
  svm: {C: [0.1, 1, 10, 100]}
  src: {}
  group_lasso: {}
  sgrc: {clip: 0.2}
  sgrc_repair: {}
  Logistic regression:
    type: sklearn.linear_model.LogisticRegression
    C: [0.1, 1, 10, 100]
    max_iter: 1000
