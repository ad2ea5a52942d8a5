# Forman's threshold policies, and the median sweeps.
CC: {_target_: simstudy.quantifiers.CC}
TAC: {_target_: simstudy.quantifiers.TAC}
TX: {_target_: simstudy.quantifiers.TX}
TMAX: {_target_: simstudy.quantifiers.TMAX}
T50: {_target_: simstudy.quantifiers.T50}
MS: {_target_: simstudy.quantifiers.MS}
MSAll: {_target_: simstudy.quantifiers.MSAll}
MS2: {_target_: simstudy.quantifiers.MS2}
