name: 5-unbiased-data=source_yale
about: |
  Lemma 1: the clip and SCAD leave large weights unbiased

  The elastic net shrinks large weights, and the paper prefers penalties that turn flat, such as its
  clip and SCAD. Large weights arise where a query nearly equals one training sample, so besides the
  test samples, every fourth training sample is moved by a tenth of its length and classified. The
  claim holds if the weight on the original comes nearer to 1 than under the elastic net, and it is
  of use wherever the error is then lower.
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
  levels: [0.0, 0.2, 0.4]
lambdas: [0.01, 0.05, 0.2]
loss: squared
solver: fast
selection: test
metric: error
measures: [../../../../configs/claims/claim_measures.near_copies]
compare: elastic_net
methods:
  elastic_net: {type: elastic_net, mu2: null}
  sgrc: {type: sgrc, clip: 0.2}
  SGRC (clip 0.1): {type: sgrc, clip: 0.1}
  scad: {type: scad, a: 3.7}
  Ridge coding:
    type: squared_ridge
    lambda: [0.05, 0.2, 1]
  Nearest centroid: {type: sklearn.neighbors.NearestCentroid}
