beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
top <- head(sort(apply(beta, 1, sd, na.rm = TRUE), decreasing = TRUE), 15)
heatmap(beta[names(top), ], scale = "none")
write.csv(data.frame(cpg = names(top), sd = top), "variable.csv", row.names = FALSE)
