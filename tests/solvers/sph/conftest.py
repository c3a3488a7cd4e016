import pytest

from testbench.problems.catalogue import load
from testbench.problems.sph.case import build_sph_case


@pytest.fixture
def variant():
    """A built-in case with some keys replaced. Tables are merged, and None removes a key."""

    def build(name, **changes):
        table = load(name).file.model_dump(exclude_none=True)
        for key, value in changes.items():
            table[key] = table[key] | value if isinstance(value, dict) else value
        return build_sph_case(name, {k: v for k, v in table.items() if v is not None})

    return build
