# Any continuous scipy.stats distribution. Add its shapes under pos and neg.
_target_: simstudy.families.Scipy
name: norm
pos: {loc: 0, scale: 1}
neg: {loc: 0, scale: 1}
