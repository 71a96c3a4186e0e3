about: |
  As in the paper's study

  This is the study of Zhou and Cheng (NIPS 2010) over 50 splits instead of five. Is SGRC better
  than SRC, the group lasso and the SVM?
data: {source: yale}
features: {size: [7, 7]}
splits: {count: 50, train_per_class: 8}
selection: test
compare: sgrc
methods: {svm: {}, src: {}, group_lasso: {}, sgrc: {}}
