about: |
  The l2 loss

  The paper treats the residual's norm and its square as interchangeable. Does SGRC keep its lead
  with the norm?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
loss: l2
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
