# Scores from a family, or from a file of scores. Its keys are under family.
{}
