# The calibrated probabilities of a classifier with a given AUC.
_target_: simstudy.families.binormal
auc: 0.9
pos: {positive: true}
neg: {positive: false}
