about: |
  Unit variance, no clip, wider grids

  Unit variance makes the loss 49 times larger, which leaves the best λ of SRC and of the group
  lasso at the top of the paper's grid. Does SGRC keep its lead if the grids reach further?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  svm: {}
  src: {scaling: variance, lambda: [0.01, 0.05, 0.2, 1, 5]}
  group_lasso: {scaling: variance, lambda: [0.05, 0.2, 1, 5, 20]}
  sgrc: {scaling: variance, clip: null, lambda: [0.0001, 0.001, 0.01, 0.1, 0.5]}
