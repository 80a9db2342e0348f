"""The problem as data: a network, the days that may happen on it, and the routes driven."""
