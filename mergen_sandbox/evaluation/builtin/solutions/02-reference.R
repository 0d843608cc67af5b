beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
print(round(mean(beta, na.rm = TRUE), 4))
