"""The public `Run`, and the functions that return one. Users import them from `evalkit` itself."""
