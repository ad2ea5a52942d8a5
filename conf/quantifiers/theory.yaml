# The sweeps, and the quantifiers that the Continuous Sweep paper set out to compare them with.
TAC: {_target_: simstudy.quantifiers.TAC}
MS: {_target_: simstudy.quantifiers.MS}
CS: {_target_: simstudy.quantifiers.CS}
SCS: {_target_: simstudy.quantifiers.SCS}
SCS known: {_target_: simstudy.quantifiers.SCS, rates: known, counts: empirical}
OWS: {_target_: simstudy.quantifiers.OWS}
Calibration: {_target_: simstudy.quantifiers.Calibration}
Mixed: {_target_: simstudy.quantifiers.Mixed}
