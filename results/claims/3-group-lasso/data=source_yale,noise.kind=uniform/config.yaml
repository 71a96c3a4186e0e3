name: 3-group-lasso-data=source_yale,noise.kind=uniform
about: |
  Section 4.2: the group lasso fails because its groups come from the labels

  Where does the group lasso fall behind SGRC, and are its groups the cause? To tell, each of its
  codes is computed again with the true classes as groups, while the wrong labels still make the
  decision. The claim holds where the group lasso errs more than SGRC under wrong labels, and the
  true groups close that gap.
seed: 0
data: {source: yale, name: Yale}
features:
  size: [7, 7]
  filter: box
  kind: pixels
  center: true
  standardize: false
  whiten: false
  normalize: true
splits: {count: 15, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.0, 0.125, 0.25, 0.375]
lambdas: [0.01, 0.05, 0.2]
loss: squared
solver: fast
selection: test
metric: error
measures: [../../../../configs/claims/claim_measures.error_with_true_groups]
compare: sgrc
methods:
  group_lasso:
    type: group_lasso
    weights: equal
    lambda: [0.01, 0.05, 0.2, 1]
  sgrc: {type: sgrc, clip: 0.2}
  Ridge coding:
    type: squared_ridge
    lambda: [0.05, 0.2, 1]
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
