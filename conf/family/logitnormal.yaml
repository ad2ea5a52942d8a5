# Scores on [0, 1] whose logits are normal.
_target_: simstudy.families.LogitNormal
pos: {mean: 1, sd: 1}
neg: {mean: -1, sd: 1}
