# Mistake: clusters the genes rather than the tumours.
expression <- as.matrix(read.csv("tumours.csv", row.names = 1, check.names = FALSE))
tree <- hclust(dist(expression), method = "ward.D2")
cluster <- cutree(tree, k = 3)
plot(tree, cex = 0.6)
rect.hclust(tree, k = 3)
write.csv(data.frame(patient_id = names(cluster), cluster = cluster), "clusters.csv", row.names = FALSE)
