name: yaleb-corruption
seed: 2026
data: {source: yaleb}
features: {filter: box, kind: pixels, whiten: false}
splits: {count: 10, train_fraction: 0.985}
noise:
  kind: uniform
  levels: [0.0, 0.2, 0.4]
corruption: {kind: pixels, level: 0.0}
lambdas: [0.01]
loss: squared
solver: fast
selection: validation
methods:
  src: {}
  sgrc: {clip: 0.2}
  robust_src: {}
  Robust SRC with grouping: {type: robust_src, mu2: 30}
sweep:
  corruption.level: [0, 0.3, 0.6]
