"""Finding what would keep a project's clients from the proxy."""
