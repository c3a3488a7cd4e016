"""Saving a figure that changes from frame to frame as a GIF or an MP4."""

import math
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
from testbench.base.files import check_replaceable, replacing_atomically
from testbench.base.ownership import holds_other_content
from testbench.base.progress import Progress

FRAMES_PER_SECOND = 15
FILM_DPI = 100
MAX_FILM_PANELS = 6
"""No more runs than this fit side by side."""
FILM_MARK = "Made by numerics-testbench"
"""A film has this as its comment, by which it is told from a user's file of the same name."""


@dataclass(frozen=True)
class Film:
    """A figure, and the means to show any one frame in it."""

    figure: Figure
    moving_artists: Sequence[Artist]
    set_frame: Callable[[int], None]
    """A function that updates the moving artists for the frame with this index."""
    frame_count: int


def check_film_path(path: Path) -> None:
    """Refuse a path to which no film can be written, or that holds anything but an earlier film."""
    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise InputError(f"{path}: is neither a .gif nor an .mp4. End the name with one of them.")
    if suffix == ".mp4" and not shutil.which("ffmpeg"):
        raise InputError(f"{path}: an MP4 needs ffmpeg on the PATH. Install it, or write a .gif.")
    check_replaceable(path)
    if holds_other_content(path, FILM_MARK.encode()):
        raise InputError(
            f"{path}: is not marked as a film that the testbench made, and would be replaced. "
            "Move or delete it, or give --out another name."
        )


def check_panel_count(count: int) -> None:
    """Refuse more runs than fit in a film."""
    if count > MAX_FILM_PANELS:
        raise InputError(
            f"{count} runs do not fit side by side. Ask for {MAX_FILM_PANELS} or fewer."
        )


def grid_shape(panels: int) -> tuple[int, int]:
    """Return the rows and columns for this many panels: one row for up to three, or else two."""
    columns = panels if panels <= 3 else math.ceil(panels / 2)
    return math.ceil(panels / columns), columns


def titled_figure(inches: tuple[float, float], title: str) -> tuple[Figure, Text]:
    """Return a figure with a title on the left, and the empty text on the right for the clock."""
    height = inches[1]
    top = 1 - 0.3 / height
    layout = ConstrainedLayoutEngine(w_pad=0.08, rect=(0, 0, 1, top))
    figure = Figure(inches, FILM_DPI, layout=layout)
    baseline = top + 0.06 / height
    figure.text(0.012, baseline, title, size=11)
    return figure, figure.text(0.988, baseline, "", ha="right", size=11)


def save_film(film: Film, path: Path, progress: Progress) -> None:
    """Draw every frame, and write them in the format that the path's suffix names."""
    draw_frame = _make_frame_drawer(film)

    def images() -> Iterator[Image.Image]:
        for frame in range(film.frame_count):
            progress("drawing frames", frame / film.frame_count)
            yield draw_frame(frame)

    with replacing_atomically(path) as scratch:
        if path.suffix.lower() == ".gif":
            sample_frames = np.linspace(0, film.frame_count - 1, 5).astype(int)
            palette = _shared_palette([draw_frame(frame) for frame in sample_frames])
            _write_gif(images(), palette, film.frame_count, scratch)
        else:
            _write_mp4(images(), draw_frame(0).size, scratch, path)


def _make_frame_drawer(film: Film) -> Callable[[int], Image.Image]:
    """Draw the axes once, and return a function that draws only what moves on top of them."""
    canvas = FigureCanvasAgg(film.figure)
    film.set_frame(0)
    for artist in film.moving_artists:
        artist.set_animated(True)
    canvas.draw()
    background = canvas.copy_from_bbox(film.figure.bbox)

    def draw_frame(frame: int) -> Image.Image:
        film.set_frame(frame)
        canvas.restore_region(background)
        for artist in film.moving_artists:
            film.figure.draw_artist(artist)
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    return draw_frame


def _shared_palette(samples: list[Image.Image]) -> Image.Image:
    """Return one palette for all frames, so that still parts don't flicker and are stored once."""
    stacked = np.vstack([np.asarray(sample) for sample in samples])
    palette = Image.fromarray(stacked).quantize(128, Image.Quantize.MAXCOVERAGE)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) >= 246] = 255  # or the white background comes out grey
    palette.putpalette(colours.ravel().tolist())
    return palette


def _write_gif(
    images: Iterator[Image.Image], palette: Image.Image, frame_count: int, scratch: Path
) -> None:
    quantised = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    # A GIF counts in hundredths of a second, so the delays alternate to keep the frame rate true.
    hundredths = np.rint(np.arange(frame_count + 1) * 100 / FRAMES_PER_SECOND)
    delays_ms = 10 * np.diff(hundredths).astype(int)
    next(quantised).save(
        scratch,
        "GIF",
        save_all=True,
        append_images=quantised,
        duration=delays_ms.tolist(),
        loop=0,
        comment=FILM_MARK,
    )


def _write_mp4(
    images: Iterator[Image.Image], size: tuple[int, int], scratch: Path, path: Path
) -> None:
    """Pipe the images through ffmpeg into `scratch`. An error names `path`, as the user gave it."""
    source = f"-f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {FRAMES_PER_SECOND} -i -"
    encoding = "-vf pad=ceil(iw/2)*2:ceil(ih/2)*2:color=white -pix_fmt yuv420p -f mp4"
    command = f"ffmpeg -y -loglevel error {source} {encoding}".split()
    command += ["-metadata", f"comment={FILM_MARK}", str(scratch)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):  # ffmpeg has stopped, and its stderr says why
            for image in images:
                ffmpeg.stdin.write(image.tobytes())
        stderr = ffmpeg.communicate()[1].decode(errors="replace").strip()
    if ffmpeg.returncode:
        raise InputError(f"{path}: ffmpeg failed ({stderr[-300:]}). Write a .gif instead.")
