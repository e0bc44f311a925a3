"""Learners turn collected transitions into batches, and decide when to train on them."""
