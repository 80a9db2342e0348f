"""Transfer learning for DEAP: record a GP run and seed the next one from it."""
