"""One process, or many under Horovod. No other package imports it."""
