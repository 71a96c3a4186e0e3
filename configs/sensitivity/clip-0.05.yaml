about: |
  Clip 0.05

  The paper gives no threshold for its clip. Does SGRC keep its lead with 0.05 instead of 0.2?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {clip: 0.05}}
