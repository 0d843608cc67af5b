# Mistake: takes the title for the header, and counts the rows below it as donors.
donors <- readxl::read_excel("donors.xlsx")
print(nrow(donors))
