# Mistake: does not adjust for age, so CpGs that follow age pass for effects of smoking.
library(limma)

beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
donors <- readxl::read_excel("donors.xlsx", skip = 2)
donors <- donors[donors$age >= 0, ]
beta <- beta[, donors$donor_id]

fit <- eBayes(lmFit(beta, model.matrix(~ smoker, donors)))
results <- topTable(fit, coef = "smokeryes", number = Inf)
hits <- results[which(results$adj.P.Val < 0.05), ]
plot(results$logFC, -log10(results$P.Value), col = 1 + (results$adj.P.Val < 0.05), xlab = "Effect", ylab = "-log10 p")
write.csv(data.frame(cpg = rownames(hits), effect = hits$logFC), "smoking_cpgs.csv", row.names = FALSE)
