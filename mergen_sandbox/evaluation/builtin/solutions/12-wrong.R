# Mistake: without na.rm a CpG with a missing value has no standard deviation, and sort drops it.
beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
top <- head(sort(apply(beta, 1, sd), decreasing = TRUE), 15)
heatmap(beta[names(top), ], scale = "none")
write.csv(data.frame(cpg = names(top), sd = top), "variable.csv", row.names = FALSE)
