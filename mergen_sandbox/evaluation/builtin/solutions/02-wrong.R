# Mistake: reads decimal commas as text, which data.matrix turns into factor codes.
beta <- data.matrix(read.csv("methylation.csv", sep = ";", row.names = 1, check.names = FALSE))
print(round(mean(beta, na.rm = TRUE), 4))
