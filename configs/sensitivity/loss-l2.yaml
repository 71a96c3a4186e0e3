# The l2 loss
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
loss: l2
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
