"""The HTTP API and chat page, for users who have neither the engine nor the files."""
