# Hydra's primary config. The keys and their defaults are in `python -m simstudy --help`.
defaults:
  - _self_
  - scenario: null      # scores
  - family: null        # beta, unless an experiment writes out its own
  - quantifiers: null   # sweeps, likewise
  - cluster: null       # local
  - override hydra/output: null   # no dated folders, unless you set hydra.run.dir or hydra.sweep.dir
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  job: {name: simstudy}
  output_subdir: null   # the result folder has a config.yaml of its own
