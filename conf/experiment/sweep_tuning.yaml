# @package _global_
# The gap, bandwidth, kernel and boundary of the continuous sweeps.
family:
  pos: {a: [3, 4, 6, 9], b: 2}
  neg: {a: 2, b: {tie: pos.a}}
prevalence: [0.1, 0.3, 0.5, 0.7, 0.9]
n_test: [100, 1000]
replications: 2000
baseline: SCS
quantifiers:
  MS: {_target_: simstudy.quantifiers.MS}
  SCS: {_target_: simstudy.quantifiers.SCS}
  SCS gap 0.1: {_target_: simstudy.quantifiers.SCS, min_gap: 0.1}
  SCS gap 0.35: {_target_: simstudy.quantifiers.SCS, min_gap: 0.35}
  SCS optimal gap: {_target_: simstudy.quantifiers.SCS, min_gap: optimal}
  SCS 0.5h: {_target_: simstudy.quantifiers.SCS, bandwidth: 0.5x}
  SCS 2h: {_target_: simstudy.quantifiers.SCS, bandwidth: 2x}
  SCS Epanechnikov: {_target_: simstudy.quantifiers.SCS, kernel: epanechnikov}
  SCS reflect: {_target_: simstudy.quantifiers.SCS, boundary: reflect}
  SCS step counts: {_target_: simstudy.quantifiers.SCS, counts: empirical}
  CS: {_target_: simstudy.quantifiers.CS}
  CS optimal gap: {_target_: simstudy.quantifiers.CS, min_gap: optimal}
  CS 0.5h: {_target_: simstudy.quantifiers.CS, bandwidth: 0.5x}
  CS Epanechnikov: {_target_: simstudy.quantifiers.CS, kernel: epanechnikov}
  CS reflect: {_target_: simstudy.quantifiers.CS, boundary: reflect}
