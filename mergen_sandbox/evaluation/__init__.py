"""Runs a suite of tasks across strategies and models, and reports how often the scripts run and are right."""
