"""Starting a new agent from the weights and statistics of a trained one."""
