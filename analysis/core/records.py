"""A table's rows, as JSON holds them."""

import pandas as pd


def records(table: pd.DataFrame) -> list[dict[str, object]]:
    """What is unknown is None."""
    columns = [[None if pd.isna(each) else each for each in table[name].tolist()] for name in table]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]
