# A labelled score file as the population.
_target_: simstudy.families.Empirical
file: ???
replace: null   # disjoint sets if the file has enough scores, and else smoothed ones; or true, or false
score_column: score
label_column: label
pos_label: null
encoding: utf-8-sig
