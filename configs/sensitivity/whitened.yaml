about: |
  Whitened features

  Does SGRC keep its lead on whitened pixels?
data: {source: yale}
features: {size: [7, 7], whiten: true}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
