counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
totals <- colSums(counts)
barplot(totals, las = 2, main = "Total counts")
write.csv(data.frame(sample_id = names(totals), total = totals), "depth.csv", row.names = FALSE)
