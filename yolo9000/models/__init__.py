"""Networks, their class heads and their checkpoints."""
