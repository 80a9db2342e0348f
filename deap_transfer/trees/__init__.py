"""GP trees as data: their symbols, the grammar that makes them valid, and their text."""
