# Mistake: assumes that the header has a cell for the gene column, and so loses the first sample.
counts <- as.matrix(read.delim("counts.tsv", check.names = FALSE)[, -1])
totals <- colSums(counts)
barplot(totals, las = 2, main = "Total counts")
write.csv(data.frame(sample_id = names(totals), total = totals), "depth.csv", row.names = FALSE)
