about: |
  Resize filter: Lanczos

  The paper does not say how it shrinks the images. Does SGRC keep its lead with a Lanczos filter?
data: {source: yale}
features: {size: [7, 7], filter: lanczos}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
