"""Torsos, heads, distributions and running statistics."""
