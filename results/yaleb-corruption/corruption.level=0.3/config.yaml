name: yaleb-corruption-corruption.level=0.3
seed: 2026
data: {source: yaleb}
features: {filter: box, kind: pixels, center: true, standardize: false, whiten: false,
  normalize: true}
splits: {count: 10, train_fraction: 0.985}
noise:
  kind: uniform
  levels: [0.0, 0.2, 0.4]
corruption: {kind: pixels, level: 0.3}
lambdas: [0.01]
loss: squared
solver: fast
selection: validation
methods:
  src: {type: src}
  sgrc: {type: sgrc, clip: 0.2}
  robust_src:
    type: robust_src
    mu2: 0.0
    lambda: [1]
  Robust SRC with grouping:
    type: robust_src
    mu2: 30
    lambda: [1]
