"""One module or folder for each analysis. It holds a function of its own name, declared with `@analysis`."""

import ast
import pkgutil
from pathlib import Path

from corewatt.collector.model.wording import did_you_mean


def names() -> list[str]:
    """As the command line spells them: `cluster-power`."""
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__))


def title(name: str) -> str:
    """The title that an analysis declares, read from its source. Importing them all takes over a second."""
    module = Path(__file__).with_name(name.replace("-", "_"))
    source = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
    for statement in ast.parse(source.read_bytes()).body:
        match statement:
            case ast.FunctionDef(decorator_list=[ast.Call(ast.Name("analysis"), [ast.Constant(str(text))])]):
                return text
    from corewatt.analysis.registry import find

    return find(name).title


def no_such(typed: str) -> str:
    """The error for a name that is no analysis."""
    guess = did_you_mean(typed, names())
    return f"There is no analysis {typed!r}.{guess} The analyses are {', '.join(names())}."


def ready_made() -> list[str]:
    """Those that ask a question of their own. `fit` needs the user's formula."""
    return [name for name in names() if name != "fit"]
