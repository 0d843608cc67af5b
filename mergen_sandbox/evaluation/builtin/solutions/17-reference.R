library(edgeR)

counts <- as.matrix(read.delim("counts.tsv", row.names = 1, check.names = FALSE))
samples <- read.csv("samples.csv")
samples <- samples[match(colnames(counts), samples$sample_id), ]
samples$condition <- factor(samples$condition, levels = c("control", "treated"))

design <- model.matrix(~ batch + condition, samples)
fit <- eBayes(lmFit(voom(calcNormFactors(DGEList(counts)), design), design))
results <- topTable(fit, coef = ncol(design), number = Inf)
plot(results$logFC, -log10(results$P.Value), col = 1 + (results$adj.P.Val < 0.05), xlab = "log2 FC", ylab = "-log10 p")
saved <- data.frame(gene_id = rownames(results), log2fc = results$logFC, padj = results$adj.P.Val)
write.csv(saved, "results.csv", row.names = FALSE)
