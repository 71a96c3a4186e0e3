about: |
  SVM with γ tuned too

  Does SGRC lead the SVM if the width of its kernel is tuned too?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {gamma: [0.1, 0.3, 1, 3]}, src: {}, group_lasso: {}, sgrc: {}}
