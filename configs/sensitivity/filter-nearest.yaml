about: |
  Resize filter: nearest

  The paper does not say how it shrinks the images. Does SGRC keep its lead if single pixels are
  picked?
data: {source: yale}
features: {size: [7, 7], filter: nearest}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
