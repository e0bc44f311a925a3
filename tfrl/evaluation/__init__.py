"""Evaluating and comparing policies: episodes, confidence intervals and tables."""
