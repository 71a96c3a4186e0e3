name: yale
about: |
  The Yale face study of Zhou and Cheng (NIPS 2010)

  This repeats Figure 1 of "Sufficient Conditions for Generating Group Level Sparsity in a Robust
  Minimax Framework". Is the paper's SGRC more robust to wrong training labels than SRC and the
  group lasso? Five splits, as many as the paper uses, give an order of the methods, but can confirm
  only very wide gaps. The same study over 50 splits settles it, in results/sensitivity/base. The
  paper's reasons are tested in results/claims.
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
splits: {count: 5, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
methods:
  svm:
    type: svm
    C: [0.1, 1, 10, 100]
    gamma: scale
    kernel: rbf
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
