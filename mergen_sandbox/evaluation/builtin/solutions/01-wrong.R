# Mistake: drops the first column as gene IDs, which R has already made the row names, and so loses a sample.
counts <- as.matrix(read.delim("counts.tsv", check.names = FALSE)[, -1])
print(ncol(counts))
