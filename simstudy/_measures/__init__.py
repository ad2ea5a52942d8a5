"""The measures of performance: what each one is, how it is summed from estimates, and how it ranks quantifiers."""
