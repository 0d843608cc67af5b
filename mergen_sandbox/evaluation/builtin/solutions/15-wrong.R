# Mistake: divides the matrix by its column sums, which R recycles down the rows.
counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
samples <- read.csv("samples.csv")
samples <- samples[match(colnames(counts), samples$sample_id), ]
cpm <- 1e6 * counts / colSums(counts)
samples$cpm <- cpm["ENSG00000165218", ]
boxplot(cpm ~ condition, samples, ylab = "Counts per million")
means <- aggregate(list(mean_cpm = samples$cpm), list(condition = samples$condition), mean)
write.csv(means, "response.csv", row.names = FALSE)
