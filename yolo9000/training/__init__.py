"""Joint training on box-labelled and image-labelled data, in one process or many."""
