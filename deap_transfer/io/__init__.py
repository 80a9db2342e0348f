"""Files: writing them safely, and reading versioned JSON and people's tables."""
