"""A policy outside its agent: one traced graph, its check, and a writer and reader per format."""
