"""Messages that report a decision, and need no action from the user."""

import sys


def note(message: str) -> None:
    """Prints to standard error, so that standard output stays machine-readable."""
    print(f"tfrl: note: {message}", file=sys.stderr)
