"""From a path to the reader for it: how each format lies on disk. The readers themselves know nothing of this."""
