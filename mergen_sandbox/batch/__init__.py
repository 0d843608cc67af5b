"""Many runs from one command, with the run folders as the only state."""
