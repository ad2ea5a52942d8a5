# Every quantifier for two classes. It grows when a release adds one.
CC: {_target_: simstudy.quantifiers.CC}
TAC: {_target_: simstudy.quantifiers.TAC}
TX: {_target_: simstudy.quantifiers.TX}
TMAX: {_target_: simstudy.quantifiers.TMAX}
T50: {_target_: simstudy.quantifiers.T50}
MS: {_target_: simstudy.quantifiers.MS}
MSAll: {_target_: simstudy.quantifiers.MSAll}
MS2: {_target_: simstudy.quantifiers.MS2}
CS: {_target_: simstudy.quantifiers.CS}
SCS: {_target_: simstudy.quantifiers.SCS}
OWS: {_target_: simstudy.quantifiers.OWS}
PCC: {_target_: simstudy.quantifiers.PCC}
PACC: {_target_: simstudy.quantifiers.PACC}
SLD: {_target_: simstudy.quantifiers.SLD}
SLD beta: {_target_: simstudy.quantifiers.SLD, calibrate: beta}
ML: {_target_: simstudy.quantifiers.ML}
DyS: {_target_: simstudy.quantifiers.DyS}
HDy: {_target_: simstudy.quantifiers.HDy}
Calibration: {_target_: simstudy.quantifiers.Calibration}
Mixed: {_target_: simstudy.quantifiers.Mixed}
FM: {_target_: simstudy.quantifiers.FM}
SORD: {_target_: simstudy.quantifiers.SORD}
FMM: {_target_: simstudy.quantifiers.FMM}
EDy: {_target_: simstudy.quantifiers.EDy}
KDEy: {_target_: simstudy.quantifiers.KDEy}
SLD bcts: {_target_: simstudy.quantifiers.SLD, calibrate: bcts}
SLD isotonic: {_target_: simstudy.quantifiers.SLD, calibrate: isotonic}
DyS topsoe: {_target_: simstudy.quantifiers.DyS, distance: topsoe}
PPI: {_target_: simstudy.quantifiers.PPI}
