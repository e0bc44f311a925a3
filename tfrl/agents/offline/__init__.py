"""Agents that learn from logged data."""
