about: |
  Unit variance, no clip

  The paper asks for samples of unit variance, where this project uses unit norm. Does SGRC keep its
  lead then, with no clip?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  svm: {}
  src: {scaling: variance}
  group_lasso: {scaling: variance}
  sgrc: {scaling: variance, clip: null}
