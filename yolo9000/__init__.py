"""Find and name over 9,000 kinds of object."""
