defaults:
  - _self_
  - scenario: null      # scores
  - family: null        # beta, unless an experiment writes out its own
  - quantifiers: null   # sweeps, likewise
  - cluster: null       # threads
  - override hydra/output: null   # no dated folders, unless you set hydra.run.dir or hydra.sweep.dir
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  job: {name: simstudy}
  output_subdir: null   # the result folder has a config.yaml of its own

# Every factor and family parameter takes one value or a list.
prevalence: null      # [0.1, 0.3, 0.5, 0.7, 0.9], or uniform with many classes
n_test: 250
n_val: 1000
val_prevalence: null  # 0.5, or equal with many classes
replications: 1000
precision: null     # such as 0.03: stop once the MSE has that relative error; replications is then the cap
control_variates: false   # true takes most of the Monte Carlo noise out of the summary
seed: 0
sampling: fixed     # or binomial
val_sampling: fixed # the same for the validation set
drift_pos: null     # moves the test set's positives by so many standard deviations
drift_neg: null     # and its negatives
label_noise: null   # the chance of a wrong validation label
temperature: null   # below 1 makes scores overconfident
round_to: null      # a step; 1 gives hard predictions
intervals: null     # a level, such as 0.95, records confidence intervals
clip: true          # cut estimates to [0, 1] in the summary
baseline: null      # MS, or PACC with many classes; in a set without it, the first quantifier
output: null        # outputs/<experiment>-<hash of the design>
theory: true
figures: true       # false, or keys such as figures.width=single
dry_run: false
parts: null         # a job array: compute only one of so many shares
part: null          # which one, from 0
