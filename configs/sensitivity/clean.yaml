about: |
  No wrong labels

  How do the four methods do on clean labels? The rise in error under noise is measured from here.
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
noise: {levels: [0]}
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
