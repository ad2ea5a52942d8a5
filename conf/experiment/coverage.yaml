# @package _global_
# How often the analytic 95% intervals hold the truth.
family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: [250, 1000]
replications: 5000
intervals: 0.95
baseline: SCS
quantifiers:
  TAC: {_target_: simstudy.quantifiers.TAC}
  SCS steps: {_target_: simstudy.quantifiers.SCS, rates: empirical, counts: empirical}
  SCS step counts: {_target_: simstudy.quantifiers.SCS, counts: empirical}
  SCS: {_target_: simstudy.quantifiers.SCS}
  CS: {_target_: simstudy.quantifiers.CS}
  OWS: {_target_: simstudy.quantifiers.OWS}
