import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageSequence

from testbench.cli.main import main
from tests.conftest import installed


def animate(arguments, out):
    return CliRunner().invoke(main, ["animate", *arguments.split(), "--out", str(out)])


def changed_pixels(path):
    """Where the picture differs between its first frame and its middle one, below the clock."""
    with Image.open(path) as film:
        first = np.array(film.convert("RGB"))
        film.seek(film.n_frames // 2)
        return (first != np.array(film.convert("RGB"))).any(axis=2)[40:]


def test_the_ball_plays_at_fifteen_frames_a_second(tmp_path):
    assert animate("bouncing-ball", tmp_path / "ball.gif").exit_code == 0
    with Image.open(tmp_path / "ball.gif") as film:
        delays = [frame.info["duration"] for frame in ImageSequence.Iterator(film)]
    assert len(delays) == 151
    assert sum(delays[:150]) == 10_000


@pytest.mark.parametrize(
    "arguments",
    [
        "hanging-spring --until 2",
        "vertical-throw --until 2",
        "circular-rotation --until 20 --method euler --method rk4",
        "rotating-blade --until 0.1 --spacing 0.02 --spacing 0.015",
    ],
)
def test_both_sides_move(tmp_path, arguments):
    assert animate(arguments, tmp_path / "film.gif").exit_code == 0
    left, right = np.array_split(changed_pixels(tmp_path / "film.gif"), 2, axis=1)
    assert min(left.sum(), right.sum()) > 100


@pytest.mark.parametrize(
    "arguments", ["frame-spring --set k=1e20 --until 30", "dam-break --spacing 0.02 --dt 0.01"]
)
def test_a_run_that_diverges_is_still_filmed(tmp_path, arguments):
    result = animate(arguments, tmp_path / "film.gif")
    assert (result.exit_code, "diverged" in result.output.lower()) == (0, True)
    assert changed_pixels(tmp_path / "film.gif").any()


@pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs ffmpeg")
def test_an_mp4(tmp_path):
    assert animate("projectile --until 20", tmp_path / "film.mp4").exit_code == 0
    ffprobe = "ffprobe -v error -of csv=p=0 -show_entries stream=r_frame_rate,nb_frames"
    facts = subprocess.check_output([*ffprobe.split(), tmp_path / "film.mp4"], text=True)
    assert facts.strip() == "15/1,21"


@pytest.mark.parametrize("name", ["film.gif", "film.mp4"])
def test_only_an_earlier_film_is_replaced(tmp_path, name):
    if name.endswith("mp4"):
        installed("ffmpeg")
    path = tmp_path / name
    Image.new("P", (9, 9)).save(path, "GIF")
    mine = path.read_bytes()
    result = animate("projectile --until 10", path)
    assert (result.exit_code, name in result.output, path.read_bytes()) == (2, True, mine)
    path.unlink()
    assert animate("projectile --until 10", path).exit_code == 0
    first = path.read_bytes()
    assert animate("projectile --until 11", path).exit_code == 0
    assert path.read_bytes() != first


@pytest.mark.parametrize(
    ("arguments", "name", "culprit"),
    [
        ("projectile", "film.avi", ".mp4"),
        ("projectile", "film.mp4", "ffmpeg"),
        ("projectile --spacing 0.1", "film.gif", "spacing"),
        ("projectile --method rk5", "film.gif", "'rk5'"),
        ("projectile --dt 0", "film.gif", "dt is 0"),
        ("dam-break --spacing 0.0005", "film.gif", "limit"),
        ("dam-break" + "".join(f" --spacing 0.01{i}" for i in range(7)), "film.gif", " 6"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(tmp_path, monkeypatch, arguments, name, culprit):
    monkeypatch.setenv("PATH", "")
    result = animate(arguments, tmp_path / name)
    assert (result.exit_code, culprit in result.output) == (2, True)
    assert not list(tmp_path.iterdir())
