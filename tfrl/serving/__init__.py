"""Policies as SavedModels."""
