# No wrong labels, from which the rise in error is measured
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
noise: {levels: [0]}
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
