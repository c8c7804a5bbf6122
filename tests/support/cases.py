"""Parameters for tests."""

import pytest


def thorough(*values):
    """One of several like cases, which runs only with --thorough."""
    return pytest.param(*values, marks=pytest.mark.thorough)
