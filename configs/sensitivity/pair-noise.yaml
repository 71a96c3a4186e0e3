about: |
  Pair noise

  The paper does not say which wrong labels it gives. Does SGRC keep its lead if each class is
  always mistaken for the next?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
noise: {kind: pair}
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
