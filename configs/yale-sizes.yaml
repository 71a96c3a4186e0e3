name: yale-sizes
about: |
  The paper's study at other image sizes

  Does SGRC's lead depend on the paper's 49 pixels?
seed: 0
data:
  source: yale
sweep:
  features.size: [4x4, 5x5, 7x7, 10x10, 16x16, 32x32]
splits:
  count: 50
  train_per_class: 8
noise:
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
selection: test  # as in the paper
compare: sgrc
methods:
  svm: {C: [0.1, 1, 10, 100]}
  src: {}
  group_lasso: {}
  sgrc: {clip: 0.2}
