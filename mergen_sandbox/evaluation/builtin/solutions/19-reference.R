beta <- as.matrix(read.csv2("methylation.csv", row.names = 1, check.names = FALSE))
donors <- readxl::read_excel("donors.xlsx", skip = 2)
x <- t(beta[, donors$donor_id])
x <- apply(x, 2, function(values) replace(values, is.na(values), mean(values, na.rm = TRUE)))
known <- donors$age >= 0

set.seed(1)
fit <- glmnet::cv.glmnet(x[known, ], donors$age[known], alpha = 0.5, nfolds = 5)
donors$predicted_age <- drop(predict(fit, x, s = "lambda.min"))
plot(predicted_age ~ age, donors[known, ])
abline(0, 1)
write.csv(donors[!known, c("donor_id", "predicted_age")], "predicted.csv", row.names = FALSE)
