"""Darknet's networks: one description, which cfg files and the named architectures both give, and its modules."""
