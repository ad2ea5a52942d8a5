# @package _global_
# A logistic regression that is trained anew in each replication.
defaults:
  - override /scenario: classifier
  - override /quantifiers: leading

scenario:
  file:   # or a table of your own: scenario.file=features.csv
    _target_: sklearn.datasets.make_classification
    n_samples: 20000
    n_features: 20
    n_informative: 8
    random_state: 0
  n_train: [30, 100, 300, 1000]
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: 500
n_val: 500
replications: 250
figures:
  include: [curves]
  measures: [bias, mse]
