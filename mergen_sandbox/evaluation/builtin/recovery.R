# Checks for answers that differ a little between sound methods. Each takes the name of the file that the analysis
# should have written, and the planted truth, whose first column is the key.

fail <- function(...) stop(sprintf(...), call. = FALSE)

read_answer <- function(file, truth, columns = names(truth)) {
  path <- file.path("outputs", file)
  if (!file.exists(path)) fail("%s was not written", file)
  answer <- read.csv(path, check.names = FALSE, strip.white = TRUE)
  names(answer) <- tolower(names(answer))
  absent <- setdiff(columns, names(answer))
  if (length(absent)) fail("%s has no column %s", file, toString(absent))
  key <- names(truth)[1]
  if (anyDuplicated(answer[[key]])) fail("%s lists a %s twice", file, key)
  unknown <- setdiff(answer[[key]], truth[[key]])
  if (length(unknown)) fail("%s has %d unexpected values of %s, such as %s", file, length(unknown), key, unknown[1])
  answer[columns]
}

# The answer's rows in the order of the truth.
aligned <- function(answer, truth) {
  answer <- answer[match(truth[[1]], answer[[1]]), ]
  if (anyNA(answer[[2]])) fail("%s is missing for %d of %d rows", names(answer)[2], sum(is.na(answer[[2]])), nrow(truth))
  answer
}

# A false discovery rate of 5% is an average, so one list may hold several times that share.
compare_hits <- function(hits, truth) {
  if (nrow(hits) && !is.numeric(hits[[2]])) fail("%s is not numeric", names(hits)[2])
  effect <- truth[[2]][match(hits[[1]], truth[[1]])]
  planted <- sum(truth[[2]] != 0)
  found <- sum(effect != 0)
  if (found < 0.8 * planted) fail("only %d of the %d planted effects were found", found, planted)
  if (found < 0.8 * nrow(hits)) fail("%d of the %d hits have no planted effect", nrow(hits) - found, nrow(hits))
  agreeing <- sum(effect * hits[[2]] > 0, na.rm = TRUE)
  if (agreeing < found) fail("%d of the %d true hits have the wrong direction", found - agreeing, found)
}

check_hits <- function(file, truth) compare_hits(read_answer(file, truth), truth)

check_fold_changes <- function(file, truth) {
  answer <- read_answer(file, truth, c(names(truth), "padj"))
  # Filtering out some weak genes is sound; saving only the hits is not what was asked.
  if (nrow(answer) < nrow(truth) / 2) fail("%s has only %d of the %d genes", file, nrow(answer), nrow(truth))
  compare_hits(answer[which(answer$padj < 0.05), ], truth)
  changed <- truth[truth$log2fc != 0, ]
  error <- median(abs(answer$log2fc[match(changed[[1]], answer[[1]])] - changed$log2fc), na.rm = TRUE)
  if (error > 0.35) fail("the log2 fold changes are typically off by %.2f", error)
}

check_clusters <- function(file, truth) {
  shared <- table(aligned(read_answer(file, truth), truth)$cluster, truth$cluster)
  if (nrow(shared) != ncol(shared)) fail("there are %d clusters, not %d", nrow(shared), ncol(shared))
  # Taken both ways, so that neither merging nor splitting subtypes passes.
  agreeing <- min(sum(apply(shared, 1, max)), sum(apply(shared, 2, max)))
  if (agreeing < 0.9 * nrow(truth)) fail("only %d of %d tumours are with their subtype", agreeing, nrow(truth))
}

check_ages <- function(file, truth) {
  predicted <- aligned(read_answer(file, truth), truth)$predicted_age
  if (!is.numeric(predicted)) fail("predicted_age is not numeric")
  error <- mean(abs(predicted - truth$predicted_age))
  if (error > 8) fail("the predicted ages are off by %.1f years on average", error)
}
