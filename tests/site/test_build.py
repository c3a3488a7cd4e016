"""The site's build is tried on small manuals, sound and faulty."""

import subprocess
import sys
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "docs/sphinx/build.py"
SOUND = {
    "docs/sphinx/navigation.toml": 'Pages = ["guides/*.md", "../NOTES.md"]',
    "docs/index.md": "# Home\n[a](guides/a.md#whats-new) [folder](../code/) `[not](a/link)`",
    "docs/guides/a.md": "# A\n## What's new?\n[notes](../../NOTES.md#more) [c](../../code/a.c)",
    "NOTES.md": "# Notes\n## More\n[back](docs/guides/a.md) costs $5 or $6.",
    "code/a.c": "int main() { return table[0](1) < 2; }",
}


@pytest.fixture
def build(tmp_path):
    def run(files):
        for name, text in (SOUND | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n", "utf-8")
        return subprocess.run([sys.executable, BUILD], cwd=tmp_path, capture_output=True, text=True)

    return run


def test_links_out_of_the_manual_lead_to_pages_of_the_site(build, tmp_path, open_page):
    done = build({})
    assert done.returncode == 0, done.stderr
    page = open_page(tmp_path / "site/index.html")
    for link, shown in (("a", "What's new?"), ("notes", "$5 or $6"), ("back", ""), ("c", "[0](1)")):
        page.locator("article").get_by_role("link", name=link, exact=True).click()
        page.wait_for_load_state()
        assert shown in page.inner_text("article")


def test_each_of_sphinxs_warnings_is_named_and_fails_the_build(build):
    faulty = "# B\n[a](a.md#no-such-heading) $\\nosuchcommand$"
    done = build({"docs/guides/b.md": faulty, "docs/unlisted.md": "# Unlisted"})
    assert done.returncode == 1
    for fault in ("no-such-heading", "nosuchcommand", "unlisted.md"):
        assert fault in done.stderr


def test_what_sphinx_lets_through_fails_the_build_too(build):
    faulty = (
        '# B\n![a](https://pictures.invalid/a.png) <a href="gone.html">b</a> '
        '<a href="a.html#nowhere">c</a> [only in the site](../repository/NOTES.md)'
    )
    done = build({"docs/guides/b.md": faulty})
    assert done.returncode == 1 and "WARNING" not in done.stderr
    for fault in ("pictures.invalid", "gone.html", "#nowhere", "repository/NOTES.md"):
        assert fault in done.stderr
