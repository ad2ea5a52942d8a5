# Beta scores on [0, 1].
_target_: simstudy.families.Beta
pos: {a: 4, b: 2}
neg: {a: 2, b: 4}
