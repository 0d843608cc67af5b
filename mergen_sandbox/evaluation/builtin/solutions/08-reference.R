expression <- as.matrix(read.csv("tumours.csv", row.names = 1, check.names = FALSE))
variances <- prcomp(t(expression))$sdev^2
print(round(100 * variances[1] / sum(variances), 1))
