"""The routes. Who may call them is settled in guard.py, and what a caller may see in views.py."""
