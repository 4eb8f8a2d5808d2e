"""The data and the figures of docs/finetuning.md."""
