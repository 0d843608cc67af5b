donors <- readxl::read_excel("donors.xlsx", skip = 2)
print(nrow(donors))
