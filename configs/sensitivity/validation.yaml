about: |
  Selection by validation

  The paper reports the λ with the least test error. Does SGRC keep its lead if each setting is
  chosen by cross-validation on the noisy labels?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: validation
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
