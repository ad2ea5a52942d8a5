# The two counts and the three sweeps.
CC: {_target_: simstudy.quantifiers.CC}
TAC: {_target_: simstudy.quantifiers.TAC}
MS: {_target_: simstudy.quantifiers.MS}
CS: {_target_: simstudy.quantifiers.CS}
SCS: {_target_: simstudy.quantifiers.SCS}
