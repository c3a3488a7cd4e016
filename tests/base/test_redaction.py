import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbench.base.redaction import Redactor, redact_command

COMMANDS = {
    "env KEY=x OTHER=1 ./s {dt}": "env KEY=*** OTHER=*** ./s {dt}",
    "/usr/bin/env -i -u A mode=fast ./s": "env -i -u A mode=*** ./s",
    "A=1 b='x y' make && c=2 ./s": "A=*** b=*** make && c=*** ./s",
    "export a=1; ./s": "export a=***; ./s",
    "docker run -e a=1 --env=b=2 image": "docker run -e a=*** --env=b=*** image",
    "./s --token x --api-key=y --dbPass 'a b'": "./s --token *** --api-key=*** --dbPass ***",
    "./s --url=https://me:p@ss/w@host/a?token=x": "./s --url=https://me:***@host/a?token=***",
    "./s https://abc@host/a": "./s https://***@host/a",
    "./s -H 'Authorization: Bearer abc'": "./s -H 'Authorization: Bearer ***'",
    "sh -c 'a=1 /opt/s --secret x'": "sh -c 'a=*** s --secret ***'",
    "ssh node 'env a=1 ./s'": "ssh node 'env a=*** ./s'",
    "/far/s --mesh=/far/m.su2 -I/elsewhere/include": "s --mesh=m.su2 -Iinclude",
    "./s '/far/My Runs/a b.csv'": "./s 'a b.csv'",
    r"C:\Users\me\s.exe 'D:\My Runs\a.csv'": "s.exe a.csv",
}
HARMLESS = [
    "./s dt={dt} nu=0.1 N=64 --passes 3 --keyframes 2 --max-tokens 9 --author me",
    "env DT={dt} ../s --no-auth -n 3 https://host:80/a/b.csv > /dev/null",
    "testbench gci g.csv --column=CL=ignore '--form=f(y, t), y0 -> t, y'",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_loses_its_secrets_and_absolute_paths(command):
    shown = COMMANDS[command]
    assert redact_command(command) == redact_command(shown) == shown
    nested = redact_command(shlex.join(["testbench", "verify", "--command", command]))
    assert shlex.split(nested)[-1] == shown


@pytest.mark.parametrize("command", HARMLESS)
def test_what_a_reader_needs_is_kept(command):
    assert redact_command(command) == command


@pytest.mark.parametrize(
    "text", ["9.8 m/s, 1 /s and kJ /mol/K", "(a + b)/c/d/e at dt=0.1", "`order=2` and/or </b>"]
)
def test_mathematics_is_not_taken_for_a_path_or_a_variable(text):
    assert Redactor().text(text) == text


def test_paths_in_a_text_become_relative_or_bare(tmp_path, monkeypatch):
    here, other = tmp_path / "my work", tmp_path / "my work (old)"
    for folder in (here / "runs", other):
        folder.mkdir(parents=True)
    monkeypatch.chdir(here)
    text = f'{here}/runs/a.csv and {other}/b.csv: File "/Users/me/s.py", line 3.'
    assert Redactor().text(text) == 'runs/a.csv and b.csv: File "s.py", line 3.'
    monkeypatch.chdir("/")
    assert Redactor().text(f"{other}/b.csv") == "b.csv"


def test_a_secret_is_hidden_where_it_is_repeated_but_a_count_is_not(monkeypatch):
    monkeypatch.setenv("CI_TOKEN", "inherited-1")
    redactor = Redactor(["env THREADS=1 SITE=somewhere ./s --token abcd"])
    assert redactor.text("1 abcd somewhere inherited-1") == "1 *** *** ***"


@given(st.text("'\"\\ /=-c;A`:@\n\0", max_size=20))
def test_any_text_can_be_redacted(text):
    Redactor([text]).text(text)
