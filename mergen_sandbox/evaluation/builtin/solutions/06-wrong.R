# Mistake: counts rows, although some samples were entered twice.
samples <- read.csv("samples.csv")
sizes <- as.data.frame(table(condition = samples$condition), responseName = "n")
write.csv(sizes, "group_sizes.csv", row.names = FALSE)
