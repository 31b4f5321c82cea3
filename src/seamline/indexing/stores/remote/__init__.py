"""What the stores that live in a server have in common."""
