# For studies of many classes.
CC: {_target_: simstudy.multiclass.CC}
PCC: {_target_: simstudy.multiclass.PCC}
ACC: {_target_: simstudy.multiclass.ACC}
PACC: {_target_: simstudy.multiclass.PACC}
FM: {_target_: simstudy.multiclass.FM}
SLD: {_target_: simstudy.multiclass.SLD}
SLD bcts: {_target_: simstudy.multiclass.SLD, calibrate: bcts}
KDEy: {_target_: simstudy.multiclass.KDEy}
EDy: {_target_: simstudy.multiclass.EDy}
OWS: {_target_: simstudy.multiclass.OWS}
