# Mistake: as.Date without a format reads day/month/year as year/month/day.
library(survival)

patients <- read.csv("patients.csv")
patients$days <- as.numeric(as.Date(patients$last_contact) - as.Date(patients$enrolled))

outcome <- Surv(patients$days, patients$died == "yes")
curves <- survfit(outcome ~ arm, patients)
plot(curves, col = 1:2, xlab = "Days", ylab = "Survival")
legend("topright", names(curves$strata), col = 1:2, lty = 1)
print(round(survdiff(outcome ~ arm, patients)$chisq, 2))
