# A classifier that is trained anew in each replication, on a table of features.
kind: classifier
file: ???
classifier: {_target_: sklearn.linear_model.LogisticRegression}
n_train: 1000
label_column: label
pos_label: null
encoding: utf-8-sig
