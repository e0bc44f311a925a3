"""Data-parallel training with Horovod. No other package imports Horovod."""
