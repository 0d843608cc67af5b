"""What a run may use and do."""
