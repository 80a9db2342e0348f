"""The uncertain capacitated arc routing problem, and GP that evolves routing policies for it."""

from deap_transfer.ucarp.instance import Edge, Instance
from deap_transfer.ucarp.loading import load_instance
from deap_transfer.ucarp.networkx_graphs import from_networkx, to_networkx
from deap_transfer.ucarp.samples import Sample, Samples
from deap_transfer.ucarp.streets import write_streets
from deap_transfer.ucarp.towns import generate_town

__all__ = [
    "Edge",
    "Instance",
    "Sample",
    "Samples",
    "from_networkx",
    "generate_town",
    "load_instance",
    "to_networkx",
    "write_streets",
]
