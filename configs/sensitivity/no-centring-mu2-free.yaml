about: |
  No centring, μ₂ free of λ

  Does SGRC keep its lead on images that keep their mean, if the weight of its squares is tuned on
  its own?
data: {source: yale}
features: {size: [7, 7], center: false}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  svm: {}
  src: {}
  group_lasso: {}
  sgrc: {lambda: [0.001, 0.01, 0.1], mu2: [0.01, 0.05, 0.2, 1, 5]}
