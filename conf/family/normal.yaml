# Normal scores.
_target_: simstudy.families.Normal
pos: {mean: 1, sd: 1}
neg: {mean: 0, sd: 1}
