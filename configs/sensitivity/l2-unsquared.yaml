# Unsquared ℓ₂ penalty
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {l2: norm}}
