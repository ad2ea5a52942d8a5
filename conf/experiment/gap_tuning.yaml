# @package _global_
# MSE against the least gap of the three sweeps, beside OWS, which has none.
family:
  pos: {a: [4, 6], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: [100, 1000]
replications: 2000
quantifiers:
  MS: {_target_: simstudy.quantifiers.MS, min_gap: &gaps {each: [0.05, 0.1, 0.2, 0.25, 0.3, 0.4, 0.5, 0.55]}}
  CS: {_target_: simstudy.quantifiers.CS, min_gap: *gaps}
  SCS: {_target_: simstudy.quantifiers.SCS, min_gap: *gaps}
  OWS: {_target_: simstudy.quantifiers.OWS}
figures: {x: min_gap, slice: {prevalence: 0.3}}
