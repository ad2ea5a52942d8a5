# Uniform scores.
_target_: simstudy.families.Uniform
pos: {low: 0.4, high: 1}
neg: {low: 0, high: 0.6}
