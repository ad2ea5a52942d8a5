# Two beta components per class, such as easy and hard items. The weight is the first one's share.
_target_: simstudy.families.beta_mixture
pos: {a1: 8, b1: 2, a2: 2, b2: 3, weight: 0.8}
neg: {a1: 2, b1: 8, a2: 3, b2: 2, weight: 0.8}
