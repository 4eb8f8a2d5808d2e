"""From pictures to named boxes."""
