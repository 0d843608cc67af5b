donors <- readxl::read_excel("donors.xlsx", skip = 2)
donors <- donors[donors$age >= 0, ]
ages <- aggregate(list(mean_age = donors$age), list(sex = donors$sex), mean)
write.csv(ages, "ages.csv", row.names = FALSE)
