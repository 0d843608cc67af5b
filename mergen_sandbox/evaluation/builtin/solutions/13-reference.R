library(edgeR)

counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
samples <- read.csv("samples.csv")
samples <- samples[match(colnames(counts), samples$sample_id), ]
samples$condition <- factor(samples$condition, levels = c("control", "treated"))

design <- model.matrix(~ batch + condition, samples)
fit <- eBayes(lmFit(voom(calcNormFactors(DGEList(counts)), design), design))
results <- topTable(fit, coef = ncol(design), number = Inf)
hits <- results[results$adj.P.Val < 0.05, ]
write.csv(data.frame(gene_id = rownames(hits), log2fc = hits$logFC), "hits.csv", row.names = FALSE)
