"""A recorded source run, its file format, and binding its symbols to a primitive set."""

from deap_transfer.archive.archive import Archive
from deap_transfer.archive.library import Library
from deap_transfer.archive.provenance import SeedReport
from deap_transfer.archive.records import Generation, Record
from deap_transfer.archive.target import Target
from deap_transfer.trees.symbols import Symbol, Tree

__all__ = ["Archive", "Generation", "Library", "Record", "SeedReport", "Symbol", "Target", "Tree"]
