library(survival)

patients <- read.csv("patients.csv")
patients$days <- as.numeric(as.Date(patients$last_contact, "%d/%m/%Y") - as.Date(patients$enrolled, "%d/%m/%Y"))

outcome <- Surv(patients$days, patients$died == "yes")
curves <- survfit(outcome ~ arm, patients)
plot(curves, col = 1:2, xlab = "Days", ylab = "Survival")
legend("topright", names(curves$strata), col = 1:2, lty = 1)
print(round(survdiff(outcome ~ arm, patients)$chisq, 2))
