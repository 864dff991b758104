"""Keeping a user's own `analysis.py` or `planner.py` from hiding our packages of the same names."""

import sys
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

PACKAGES = ("studyspec", "planner", "worksheets", "analysis")


def claim_package_names() -> None:
    """A running script with such a name just works. Any other module of that name gets a message."""
    home = Path(__file__).resolve().parent.parent
    for name in PACKAGES:
        ours = home / name / "__init__.py"
        found = find_spec(name)
        if found is None or found.origin is None or (theirs := Path(found.origin).resolve()) == ours:
            continue
        spec = spec_from_file_location(name, ours)
        if _can_be_passed_over(theirs) and name not in sys.modules and spec and spec.loader:
            sys.modules[name] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        else:
            mine = theirs.parent if theirs.name == "__init__.py" else theirs
            raise ImportError(
                f'{mine} hides doeplan\'s own package "{name}". Rename it, for example to my_{mine.name}.'
            )


def _can_be_passed_over(module: Path) -> bool:
    """Whether it is the running script, or this is a worker process, which inherits the script's search path."""
    from multiprocessing import current_process

    script = getattr(sys.modules.get("__main__"), "__file__", None)
    return bool(script and Path(script).resolve() == module) or current_process().name != "MainProcess"
