# PACC on a study's exported draws, in base R:  Rscript pacc.R draws.csv estimates.csv
files <- commandArgs(trailingOnly = TRUE)
draws <- read.csv(files[1])

pacc <- function(sample) {
  positives <- mean(sample$score[sample$label %in% 1])
  negatives <- mean(sample$score[sample$label %in% 0])
  (mean(sample$score[sample$set == "test"]) - negatives) / (positives - negatives)
}

keys <- setdiff(names(draws), c("set", "score", "label"))  # the factors, and the replication
samples <- split(draws, draws[keys], drop = TRUE)
estimates <- lapply(samples, function(sample) cbind(sample[1, keys], estimate = pacc(sample)))
write.csv(do.call(rbind, estimates), files[2], row.names = FALSE)
