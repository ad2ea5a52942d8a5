# @package _global_
# The Continuous Sweep paper's figures and table, on a synthetic stand-in for its data.
defaults:
  - override /family: logitnormal

# The score is logistic(2.2 (z - 1.1)), with z ~ N(2.2, 1) for positives and N(0, 1) for negatives.
family:
  pos: {mean: 2.42, sd: 2.2}
  neg: {mean: -2.42, sd: 2.2}
prevalence: [0, 0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.22, 0.24, 0.26, 0.28, 0.3, 0.32,
             0.34, 0.36, 0.38, 0.4, 0.42, 0.44, 0.46, 0.48, 0.5, 0.52, 0.54, 0.56, 0.58, 0.6, 0.62, 0.64, 0.66,
             0.68, 0.7, 0.72, 0.74, 0.76, 0.78, 0.8, 0.82, 0.84, 0.86, 0.88, 0.9, 0.92, 0.94, 0.96, 0.98, 1]
n_test: 250
n_val: 1000
val_prevalence: 0.774
replications: 1000
quantifiers:
  MS: {_target_: simstudy.quantifiers.MS}
  SCS: {_target_: simstudy.quantifiers.SCS}
  CS: {_target_: simstudy.quantifiers.CS}
  CS (kde): {_target_: simstudy.quantifiers.CS, weights: kde}
figures:
  paper: true
