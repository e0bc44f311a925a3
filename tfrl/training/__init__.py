"""The fit loop, evaluation, and what they report."""
