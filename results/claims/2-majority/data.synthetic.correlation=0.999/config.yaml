name: 2-majority-data.synthetic.correlation=0.999
about: |
  Theorem 4: the majority of similar samples decides

  Where the samples of a class are similar and under half of their labels name one other class, the
  paper says that a grouping code still decides rightly, by a margin τ that shrinks as the noise
  grows. Here the classes are synthetic, with a chosen correlation. The claim holds if, at a high
  correlation, SGRC makes next to no errors below one half while SRC does, and if its margin changes
  sign at one half.
seed: 0
data:
  source: synthetic
  synthetic: {classes: 15, per_class: 16, dimensions: 49, correlation: 0.999}
features: {filter: box, kind: pixels, center: false, standardize: false, whiten: false,
  normalize: true}
splits: {count: 10, train_per_class: 8}
noise:
  kind: pair
  levels: [0.0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75]
lambdas: [0.05]
loss: squared
solver: fast
selection: validation
metric: error
measures: [margin, certified]
compare: sgrc
methods:
  src: {type: src}
  group_lasso: {type: group_lasso, weights: equal}
  sgrc: {type: sgrc, clip: 0.2}
  Ridge coding: {type: squared_ridge, lambda: 0.95}
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
