# Many classes from a file with a column of labels, and a column of posteriors named after each class.
kind: posteriors
file: ???
label_column: label
encoding: utf-8-sig
