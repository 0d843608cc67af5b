# Mistake: matches donors to the columns of the matrix by position.
library(limma)

beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
donors <- readxl::read_excel("donors.xlsx", skip = 2)
known <- donors$age >= 0
donors <- donors[known, ]
beta <- beta[, known]

fit <- eBayes(lmFit(beta, model.matrix(~ age + smoker, donors)))
results <- topTable(fit, coef = "age", number = Inf)
hits <- results[which(results$adj.P.Val < 0.05), ]
write.csv(data.frame(cpg = rownames(hits), slope = hits$logFC), "age_cpgs.csv", row.names = FALSE)
