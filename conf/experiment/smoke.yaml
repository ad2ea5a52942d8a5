# @package _global_
# A few cells, to see that everything works.
family:
  pos: {a: [4, 6], b: 2}
  neg: {a: 2, b: 4}
prevalence: [0.1, 0.5, 0.9]
n_test: 100
n_val: 200
replications: 200
