"""The built-in suite: 20 tasks on invented omics studies with planted truths."""
