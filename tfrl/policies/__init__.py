"""From observation to action: encoding, normalising, exploring, scaling."""
