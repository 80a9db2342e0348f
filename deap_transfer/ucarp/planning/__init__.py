"""Plans: a route for each vehicle, made for the uncertainty, and a tree that may leave it."""
