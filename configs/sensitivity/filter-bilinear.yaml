about: |
  Resize filter: bilinear

  The paper does not say how it shrinks the images. Does SGRC keep its lead with a bilinear filter?
data: {source: yale}
features: {size: [7, 7], filter: bilinear}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
