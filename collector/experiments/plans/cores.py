"""Thread counts that are relative to the machine, such as `fast+1` or `1..all`."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence

from corewatt.collector.loads.spec import MAX_THREADS
from corewatt.collector.model.errors import UsageError

_LONGEST_EXPRESSION = 100
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


def core_counts(cores_by_tier: Sequence[int]) -> dict[str, int]:
    """`slow` is the slowest kind of core, if there is more than one kind, and `fast` is the rest."""
    slow = cores_by_tier[-1] if len(cores_by_tier) > 1 else 0
    return {"fast": sum(cores_by_tier) - slow, "slow": slow, "all": sum(cores_by_tier)}


def thread_counts(value: object, cores: Mapping[str, int]) -> range:
    """The counts that `value` stands for. It is empty where this machine has too few cores."""
    names = {**cores, "p": cores["fast"], "e": cores["slow"]}
    text = str(value).lower()
    try:
        if len(text) > _LONGEST_EXPRESSION or text.count("..") > 1:
            raise ValueError
        trees = [ast.parse(end.strip(), mode="eval").body for end in text.split("..")]
        first, last = _evaluate(trees[0], names), _evaluate(trees[-1], names)
    except (SyntaxError, ValueError, ZeroDivisionError):
        raise UsageError(
            f"{value!r:.60} is not a thread count. Write a whole number, a sum of fast (or P), slow (or E) "
            'and all, such as "fast+1" or "min(4, all/2)", or a range, such as "1..all".'
        ) from None
    relative = any(name in text for name in names)
    if last > MAX_THREADS or not (relative or 1 <= first <= last):
        raise UsageError(f"{value!r} is out of range. Thread counts run upward from 1 to {MAX_THREADS:,}.")
    return range(max(first, 1), last + 1)


def _evaluate(node: ast.expr, names: Mapping[str, int]) -> int:
    match node:
        case ast.Constant(value=int() as number):
            return number
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left, names), _evaluate(right, names))
        case ast.Call(ast.Name(id="min" | "max" as function), [_, _, *_] as arguments, []):
            return (min if function == "min" else max)(_evaluate(each, names) for each in arguments)
    raise ValueError
