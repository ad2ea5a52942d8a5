# The three sweeps, and the optimally weighted one.
MS: {_target_: simstudy.quantifiers.MS}
CS: {_target_: simstudy.quantifiers.CS}
SCS: {_target_: simstudy.quantifiers.SCS}
OWS: {_target_: simstudy.quantifiers.OWS}
