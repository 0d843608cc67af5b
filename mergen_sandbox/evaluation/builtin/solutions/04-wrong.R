# Mistake: read.table takes apostrophes in the descriptions for quotes, and swallows the rows between them.
genes <- read.table("genes.tsv", header = TRUE, sep = "\t")
write.csv(genes[c("gene_id", "length")], "lengths.csv", row.names = FALSE)
