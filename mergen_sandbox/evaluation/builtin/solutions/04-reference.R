genes <- read.delim("genes.tsv", comment.char = "#", quote = "")
write.csv(genes[c("gene_id", "length")], "lengths.csv", row.names = FALSE)
