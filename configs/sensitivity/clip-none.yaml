about: |
  No clip

  Without its clip, SGRC is the elastic net. Does that change its lead?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {clip: null}}
