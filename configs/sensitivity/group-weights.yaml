about: |
  Group weights √size

  The paper does not give the group lasso's weights. Does SGRC keep its lead if each group weighs
  the root of its size?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {weights: sqrt}, sgrc: {}}
