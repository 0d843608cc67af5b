samples <- read.csv("samples.csv")
samples <- samples[!duplicated(samples$sample_id), ]
sizes <- as.data.frame(table(condition = samples$condition), responseName = "n")
write.csv(sizes, "group_sizes.csv", row.names = FALSE)
