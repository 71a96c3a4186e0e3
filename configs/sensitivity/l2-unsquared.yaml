about: |
  Unsquared ℓ₂ penalty

  The paper's penalty is written with "l2". Does SGRC keep its lead if that means the norm, and not
  its square?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  svm: {}
  src: {}
  group_lasso: {}
  sgrc: {l2: norm, lambda: [0.001, 0.01, 0.1, 0.2, 0.4, 0.6, 0.8]}  # 0.2 is too low a top here
