about: |
  No centring

  Does SGRC keep its lead on images that keep their mean?
data: {source: yale}
features: {size: [7, 7], center: false}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
