# A labelled score file as the population.
_target_: simstudy.families.Empirical
file: ???
replace: true   # false draws disjoint validation and test sets
score_column: score
label_column: label
pos_label: null
encoding: utf-8-sig
