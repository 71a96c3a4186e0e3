about: |
  Ridge coding as the rival

  Ridge coding spreads its weights as SGRC does, but is not sparse. Is SGRC better, with the paper's
  decision or with that of CRC?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods:
  sgrc: {}
  squared_ridge: {lambda: &grid [0.01, 0.05, 0.2, 0.5, 1, 5]}
  crc: {lambda: *grid}
