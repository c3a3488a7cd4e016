"""From a figure that changes to a GIF or an MP4."""

import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from PIL import Image

from testbench.base.errors import InputError
from testbench.base.files import check_replaceable, replacing
from testbench.base.progress import Progress

RATE = 15
"""Frames a second."""
DPI = 100
MOST_PANELS = 6


@dataclass(frozen=True)
class Film:
    sheet: Figure
    moving: Sequence[Artist]
    pose: Callable[[int], None]
    """Sets the moving artists for a frame."""
    frames: int


def check_target(path: Path) -> None:
    kind = path.suffix.lower()
    if kind not in (".gif", ".mp4"):
        raise InputError(f"{path}: is neither a .gif nor an .mp4. End the name with one of them.")
    if kind == ".mp4" and not shutil.which("ffmpeg"):
        raise InputError(f"{path}: an MP4 needs ffmpeg on the PATH. Install it, or write a .gif.")
    check_replaceable(path)


def check_panels(count: int) -> None:
    if count > MOST_PANELS:
        raise InputError(f"{count} runs do not fit side by side. Ask for {MOST_PANELS} or fewer.")


def columns_for(panels: int) -> int:
    return panels if panels <= 3 else (panels + 1) // 2


def titled_sheet(inches: tuple[float, float], title: str) -> tuple[Figure, Text]:
    """A figure, and the place on it for the time."""
    top = 1 - 0.3 / inches[1]
    sheet = Figure(inches, DPI, layout=ConstrainedLayoutEngine(w_pad=0.08, rect=(0, 0, 1, top)))
    sheet.text(0.012, top + 0.06 / inches[1], title, size=11)
    return sheet, sheet.text(0.988, top + 0.06 / inches[1], "", ha="right", size=11)


def save(film: Film, path: Path, progress: Progress) -> None:
    shoot = _camera(film)

    def pictures() -> Iterator[Image.Image]:
        for frame in range(film.frames):
            progress("drawing frames", frame / film.frames)
            yield shoot(frame)

    with replacing(path) as scratch:
        if path.suffix.lower() == ".gif":
            samples = np.linspace(0, film.frames - 1, 5).astype(int)
            _gif(pictures(), [shoot(frame) for frame in samples], film.frames, scratch)
        else:
            _mp4(pictures(), shoot(0).size, scratch, path)


def _camera(film: Film) -> Callable[[int], Image.Image]:
    """The axes are drawn once, and only what moves is drawn for each frame."""
    canvas = FigureCanvasAgg(film.sheet)
    film.pose(0)
    for artist in film.moving:
        artist.set_animated(True)
    canvas.draw()
    backdrop = canvas.copy_from_bbox(film.sheet.bbox)

    def shoot(frame: int) -> Image.Image:
        film.pose(frame)
        canvas.restore_region(backdrop)
        for artist in film.moving:
            film.sheet.draw_artist(artist)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    return shoot


def _gif(
    pictures: Iterator[Image.Image], samples: list[Image.Image], frames: int, scratch: Path
) -> None:
    # With one palette for all frames, what stands still does not flicker and is stored once.
    strip = np.vstack([np.asarray(sample) for sample in samples])
    palette = Image.fromarray(strip).quantize(128, Image.Quantize.MAXCOVERAGE)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) >= 246] = 255  # or the paper comes out grey
    palette.putpalette(colours.ravel().tolist())
    reduced = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    # A GIF counts in hundredths of a second, so the delays alternate to keep the rate true.
    delays = 10 * np.diff(np.rint(np.arange(frames + 1) * 100 / RATE)).astype(int)
    next(reduced).save(
        scratch, "GIF", save_all=True, append_images=reduced, duration=delays.tolist(), loop=0
    )


def _mp4(pictures: Iterator[Image.Image], size: tuple[int, int], scratch: Path, path: Path) -> None:
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {RATE} -i -"
    encoding = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -pix_fmt yuv420p -f mp4"
    command = [*f"ffmpeg -y -loglevel error {source} {encoding}".split(), str(scratch)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):  # it has stopped, and says why below
            for picture in pictures:
                ffmpeg.stdin.write(picture.tobytes())
        complaint = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if ffmpeg.returncode:
        raise InputError(f"{path}: ffmpeg failed ({complaint[-300:]}). Write a .gif instead.")
