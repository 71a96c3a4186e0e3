about: |
  μ₂ free of λ

  The paper ties μ₂, the weight of the squares, to 1 − λ. Does SGRC gain if it is tuned on its own?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  svm: {}
  src: {}
  group_lasso: {}
  sgrc: {lambda: [0.001, 0.01, 0.1], mu2: [0.01, 0.05, 0.2, 1, 5]}
