# Mistake: as.numeric turns results below the detection limit into NA, so the test leaves them out.
donors <- readxl::read_excel("donors.xlsx", skip = 2)
crp <- as.numeric(donors$crp)
test <- t.test(log2(crp[donors$smoker == "yes"]), log2(crp[donors$smoker == "no"]))
print(round(unname(test$statistic), 2))
