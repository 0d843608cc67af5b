"""Talking to a model: the client, the wording of prompts, and reading replies."""
