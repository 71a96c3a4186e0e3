name: penalties
about: |
  Every penalty that the paper names

  Which penalty gives the codes that stand wrong labels best, on the Yale faces?
data:
  source: yale
features:
  size: [7, 7]
splits:
  count: 5
  train_per_class: 8
noise:
  levels: [0, 0.2, 0.4]
lambdas: [0.001, 0.01, 0.05, 0.2]
selection: test
methods:
  lasso: {}
  ridge: {lambda: [0.01, 0.05, 0.2, 0.5]}
  squared_ridge: {lambda: [0.01, 0.05, 0.2, 1]}
  elastic_net: {}
  group_lasso: {}
  overlapping_group_lasso: {}
  fused_lasso: {}
  lcc: {}
  bridge: {}
  l0: {}
  scad: {}
  # At 0.2 the clip hardly ever binds, and both readings would repeat the elastic net.
  capped: {type: clipped, reading: capped, clip: 0.1}
  literal: {type: clipped, reading: literal, clip: 0.1}
