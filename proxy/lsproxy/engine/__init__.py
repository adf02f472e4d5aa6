"""The proxy process. A request comes in through `wire`, and `doors` decides where it goes."""
