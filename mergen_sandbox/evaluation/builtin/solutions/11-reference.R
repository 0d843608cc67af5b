counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
genes <- read.delim("genes.tsv", comment.char = "#", quote = "")
chromosome <- genes$chromosome[match(rownames(counts), genes$gene_id)]
reads <- aggregate(list(reads = rowSums(counts)), list(chromosome = chromosome), sum)
write.csv(reads, "chromosomes.csv", row.names = FALSE)
