"""`make bench [ARGS="commands sandboxes"]`. docs/performance.md gives the method and figures."""

import sys
from importlib import import_module

BENCHMARKS = [
    "startup",
    "commands",
    "transfers",
    "work",
    "sandboxes",
    "cases",
    "reads",
    "objects",
    "documents",
    "gateway",
    "agents",
    "steps",
    "computations",
    "searches",
    "evaluation",
    "review",
    "signoff",
]

for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n## {name}", flush=True)
    import_module(f"benchmarks.{name}").main()
