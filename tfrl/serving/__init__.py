"""Policies as SavedModels: writing, checking, publishing and calling them."""
