"""Teaching a trained model new classes from a few pictures."""
