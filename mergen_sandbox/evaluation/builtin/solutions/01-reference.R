counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
print(ncol(counts))
