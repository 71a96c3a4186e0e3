name: yaleb-corruption
about: |
  Corrupted faces and wrong labels

  Where pixels of the test faces are destroyed, does spreading the weights still help against wrong
  labels, and can it stand in for robust SRC?
seed: 2026
data:
  source: yaleb
corruption:
  kind: pixels
  level: 0
sweep:
  corruption.level: [0, 0.3, 0.6]
splits:
  count: 10
  train_fraction: 0.985  # tests one face of each person, since a code of 1,024 pixels is slow
noise:
  levels: [0, 0.2, 0.4]
lambdas: [0.01]  # each method has one setting, fixed beforehand
methods:
  src: {}
  sgrc: {clip: 0.2}
  robust_src: {}
  Robust SRC with grouping: {type: robust_src, mu2: 30}
