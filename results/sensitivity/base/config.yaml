name: base
about: |
  As in the paper's study

  This is the study of Zhou and Cheng (NIPS 2010) over 50 splits instead of five. Is SGRC better
  than SRC, the group lasso and the SVM?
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
  sgrc: {type: sgrc, clip: 0.2}
