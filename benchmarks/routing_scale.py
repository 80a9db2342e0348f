"""Time and peak memory of scoring one policy on a large network, in a process of its own.

python benchmarks/routing_scale.py path/to/Beijing-10.txt
"""

from __future__ import annotations

import resource
import sys
import time

from deap_transfer import ucarp

# Reads every terminal that needs a table or a scan.
POLICY = "add(add(mul(CFH, 10.0), sub(CTT1, CTD)), div(min(CFR1, DEM1), RQ1))"


def main(name: str) -> None:
    start = time.perf_counter()
    instance = ucarp.load_instance(name)
    ucarp.evaluate(instance, [POLICY], instance.sample(1))
    ready = time.perf_counter()
    ucarp.evaluate(instance, [POLICY], instance.sample(1, seed=1))
    done = time.perf_counter()
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(instance)
    print(f"first answer {ready - start:.1f} s, then {done - ready:.3f} s a simulation")
    print(f"peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main(sys.argv[1])
