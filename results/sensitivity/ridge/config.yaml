name: ridge
about: |
  Ridge coding as the rival

  Ridge coding spreads its weights as SGRC does, but is not sparse. Is SGRC better, with the paper's
  decision or with that of CRC?
seed: 0
data: {source: yale}
features:
  size: [7, 7]
  filter: box
  kind: pixels
  center: true
  standardize: false
  whiten: false
  normalize: true
splits: {count: 50, train_per_class: 8}
noise:
  kind: uniform
  levels: [0.1, 0.2, 0.3, 0.4, 0.5]
lambdas: [0.001, 0.005, 0.01, 0.05, 0.1, 0.2]
loss: squared
solver: fast
selection: test
metric: error
compare: sgrc
methods:
  sgrc: {type: sgrc, clip: 0.2}
  squared_ridge:
    type: squared_ridge
    lambda: [0.01, 0.05, 0.2, 0.5, 1, 5]
  crc:
    type: crc
    lambda: [0.01, 0.05, 0.2, 0.5, 1, 5]
