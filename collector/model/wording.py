"""Wording that several messages share."""

CREDIT = "Howard Oakley, The Eclectic Light Company"


def counted(count: float, noun: str) -> str:
    """`1 thread`, `1,024 threads`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 's')) else 's'}"
