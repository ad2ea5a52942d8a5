# Skew-normal scores with the given mean and standard deviation.
_target_: simstudy.families.SkewNormal
pos: {mean: 1, sd: 1, shape: -2}
neg: {mean: 0, sd: 1, shape: 2}
