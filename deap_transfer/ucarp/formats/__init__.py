"""Reading and writing networks, recorded days and routes."""
