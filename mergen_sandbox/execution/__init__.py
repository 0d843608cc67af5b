"""Runs one R script in one locked container."""
