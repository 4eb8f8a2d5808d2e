"""The error for faults that the user can mend."""


class InputError(ValueError):
    """A file, name or setting cannot be used. The message is one line: what is wrong and what to do."""
