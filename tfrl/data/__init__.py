"""Logged experience: reading it as people store it, checking it, and sampling from it."""
