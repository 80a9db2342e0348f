"""Make the library that `ucarp.library()` returns, from generated networks alone.

python benchmarks/build_routing_library.py deap_transfer/ucarp/library.json.gz --overwrite
"""

import argparse
from pathlib import Path

from deap_transfer.cli.common import progress, say
from deap_transfer.ucarp import pretraining


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--networks", type=int, default=pretraining.NETWORKS)
    parser.add_argument("--budget", type=int, default=pretraining.BUDGET, help="for each network")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1, help="no result depends on it")
    parser.add_argument("--overwrite", action="store_true")
    given = parser.parse_args()
    if given.out.exists() and not given.overwrite:
        parser.error(f"{given.out} exists; add --overwrite")
    with progress("run", given.networks + 1) as advance:
        library = pretraining.build_library(
            given.networks, given.budget, given.seed, given.threads, advance
        )
    library.save(given.out)
    say(f"Saved {library} in {given.out}")


if __name__ == "__main__":
    main()
