"""One module a format. A reader takes a `Watcher` and the paths that `layouts` found, and returns an `Index`."""
