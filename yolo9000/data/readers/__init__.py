"""One module a format. A reader takes a `Watcher` and the paths that `finders` found, and returns an `Index`."""
