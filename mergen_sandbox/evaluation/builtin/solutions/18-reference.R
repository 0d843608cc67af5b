library(survival)

expression <- as.matrix(read.csv("tumours.csv", row.names = 1, check.names = FALSE))
subtype <- cutree(hclust(dist(t(expression)), method = "ward.D2"), k = 3)
patients <- read.csv("patients.csv")
patients$days <- as.numeric(as.Date(patients$last_contact, "%d/%m/%Y") - as.Date(patients$enrolled, "%d/%m/%Y"))
patients$subtype <- factor(subtype[patients$patient_id])

outcome <- Surv(patients$days, patients$died == "yes")
curves <- survfit(outcome ~ subtype, patients)
plot(curves, col = 1:3, xlab = "Days", ylab = "Survival")
legend("topright", names(curves$strata), col = 1:3, lty = 1)
print(round(survdiff(outcome ~ subtype, patients)$chisq, 2))
