import pytest

import testbench as tb
from testbench.base.errors import InputError
from testbench.teaching.site import HANDOUT, LESSON_FILES, write_site


@pytest.mark.parametrize("name", [*LESSON_FILES, HANDOUT])
def test_a_users_file_is_refused_before_anything_runs(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_site(None, tmp_path, lambda label, done: pytest.fail("something ran"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_earlier_demo_is_replaced_and_other_pages_are_left(tmp_path):
    (tmp_path / "order.html").write_text("mine")
    for _ in range(2):
        write_site(tb.load("free-fall"), tmp_path)
    assert (tmp_path / "order.html").read_text() == "mine"
