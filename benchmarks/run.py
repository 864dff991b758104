"""Prints the side-by-side table as Markdown: `python -m benchmarks.run [NAME ...]`."""

import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import benchmarks
from benchmarks.measure import Row
from studyspec.wording import number


def line(row: Row) -> str:
    peer = f"{row.peer_seconds:.3g} | {number(row.peer_seconds / row.seconds, 2)}x" if row.peer_seconds else " | "
    return f"| {row.job} | {row.seconds:.3g} | {row.peer} | {peer} | {row.quality} |"


def main() -> None:
    for library in ("OPENBLAS", "OMP"):  # the peers use one thread, so everyone does
        os.environ[f"{library}_NUM_THREADS"] = "1"
    names = [module.name for module in iter_modules(benchmarks.__path__) if module.name != "run"]
    for name in sys.argv[1:] or names:
        module = import_module(f"benchmarks.{name}")
        if hasattr(module, "rows"):
            print(f"\n## {name.replace('_', ' ').capitalize()}\n\n{str(module.__doc__).strip()}\n")
            print("| job | doeplan, s | peer | peer, s | speed-up | quality |\n" + "| --- " * 6 + "|")
            for row in module.rows():
                print(line(row), flush=True)


if __name__ == "__main__":
    main()
