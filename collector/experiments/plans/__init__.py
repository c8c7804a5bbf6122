"""Plans: experiments written as TOML, the trials they expand to, and the sweep that records them."""

from pathlib import Path

BUILTIN_FOLDER = Path(__file__).parent / "builtin"


def builtin_names() -> list[str]:
    """The built-in plans. They are listed here, so that Tab does not wait for pydantic."""
    return sorted(path.stem for path in BUILTIN_FOLDER.glob("*.toml"))
