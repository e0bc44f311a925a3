"""On-policy policy-gradient agents, for any actions."""
