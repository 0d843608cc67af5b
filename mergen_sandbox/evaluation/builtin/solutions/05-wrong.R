# Mistake: takes -99, the code for a missing age, as an age.
donors <- readxl::read_excel("donors.xlsx", skip = 2)
donors <- donors[!is.na(donors$age), ]
ages <- aggregate(list(mean_age = donors$age), list(sex = donors$sex), mean)
write.csv(ages, "ages.csv", row.names = FALSE)
