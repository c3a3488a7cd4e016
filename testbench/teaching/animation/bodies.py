"""Drawing ODE runs side by side: each moves on a stage, beside the true solution."""

from collections.abc import Callable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from testbench.base.arrays import Floats
from testbench.reporting.style import INK, style_of
from testbench.reporting.wording import printable
from testbench.teaching.animation.film import Film, columns_for, titled_sheet
from testbench.teaching.animation.motion import Motion, Pane, Track
from testbench.teaching.page import title_of
from testbench.teaching.staging import label, staging_of
from testbench.teaching.truth import bounded, view

GREY = "#8b949e"
_COIL = np.array([0, 0, *[1, -1] * 7, 0, 0])


def film_of(motion: Motion) -> Film:
    count = len(motion.panes)
    columns = columns_for(count)
    rows = -(-count // columns)
    size = (max(4.2 * columns, 6.4), 0.4 + (3.3 if count == 1 else 2.8) * rows)
    key = " (true solution in grey)" if motion.truths else ""
    sheet, clock = titled_sheet(size, printable(motion.case.title)[:40] + key)
    scene = _Scene(motion)
    for i, pane in enumerate(motion.panes):
        scene.add(sheet.add_subplot(rows, columns, i + 1), pane)
    unit = printable(motion.case.file.units.get("t", ""))[:12]
    decimals = max(0, int(np.ceil(-np.log10(abs(motion.times[1] - motion.times[0])) - 1e-9)))

    def pose(frame: int) -> None:
        t = motion.times[frame]
        clock.set_text(f"t = {t:.{decimals}f} {unit}" if decimals < 7 else f"t = {t:.4g} {unit}")
        for move in scene.moves:
            move(frame)

    return Film(sheet, [*scene.moving, clock], pose, len(motion.times))


class _Scene:
    def __init__(self, motion: Motion) -> None:
        self.motion, self.case, self.staging = motion, motion.case, staging_of(motion.case)
        self.moving: list[Artist] = []
        self.moves: list[Callable[[int], None]] = []

    def add(self, axes: Axes, pane: Pane) -> None:
        colour = style_of(pane.method).colour
        title = f"{printable(title_of(pane.method))[:28]}, {pane.setting}"
        axes.set_title(title, color=INK, size=11, weight="bold")
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        (self._plane if self.staging.planes else self._levels)(axes, pane, colour)
        if not pane.solution.completed:
            words = f"{pane.solution.status} at t = {pane.solution.t[-1]:.3g}"
            note = axes.text(0.5, 0.85, words, transform=axes.transAxes, ha="center", size=11)
            note.set_bbox({"facecolor": "white", "edgecolor": colour})
            lost = np.isnan(pane.tracks[-1].at_frames[0])
            self.moving.append(note)
            self.moves.append(lambda frame: note.set_visible(bool(lost[frame])))

    def _limits(self, *states: int) -> tuple[float, float]:
        rows = list(states)
        true = np.concatenate([[], *(each.y[rows].ravel() for each in self.motion.truths)])
        return view(true, [each.y[rows] for pane in self.motion.panes for each in pane.tracks], 1.5)

    def _label(self, axes: Axes, across: str, up: str) -> None:
        axes.set_xlabel(printable(label(self.case, across))[:30], size=10)
        axes.set_ylabel(printable(label(self.case, up))[:30], size=10)

    def _follow(self, line: Line2D, place: Callable[[int], tuple[Floats, Floats]]) -> None:
        self.moving.append(line)
        self.moves.append(lambda frame: line.set_data(*place(frame)))

    def _trail(self, axes: Axes, track: Track, x: Floats, y: Floats, colour: str) -> None:
        """`x` and `y` have a value for each of the track's times, and then one for each frame."""
        times, count = self.motion.times, len(track.t)
        sign = np.sign(times[-1] - times[0])
        passed = np.searchsorted(sign * track.t, sign * times, side="right")
        rows = [np.append(np.arange(rows), count + frame) for frame, rows in enumerate(passed)]
        line = axes.plot([], [], color=colour, lw=1.6)[0]
        self._follow(line, lambda frame: (x[rows[frame]], y[rows[frame]]))

    def _ball(self, axes: Axes, x: Floats, y: Floats, colour: str, size: float) -> None:
        ball = axes.plot([], [], "o", color=colour, ms=size, mec="white", mew=0.6)[0]
        self._follow(ball, lambda frame: (x[frame : frame + 1], y[frame : frame + 1]))

    def _plane(self, axes: Axes, pane: Pane, colour: str) -> None:
        pairs = self.staging.planes
        across, up = (self._limits(*states) for states in zip(*pairs, strict=True))
        axes.set(xlim=across, ylim=up, aspect="equal")
        self._label(axes, *(self.case.states[i] for i in pairs[0]))
        for i, j in pairs:
            for truth in self.motion.truths:
                axes.plot(truth.y[i], truth.y[j], color=GREY, lw=1)
                self._ball(axes, truth.at_frames[i], truth.at_frames[j], GREY, 12)
            for track in pane.tracks:
                x, y = _with_frames(track, i, across), _with_frames(track, j, up)
                self._trail(axes, track, x, y, colour)
                self._ball(axes, track.at_frames[i], track.at_frames[j], colour, 9)

    def _levels(self, axes: Axes, pane: Pane, colour: str) -> None:
        """The state against time, and on its left the thing itself at that level."""
        i, (start, end), motion = self.staging.state, self.case.span, self.motion
        limits, several = self._limits(i), len(pane.tracks) > 1
        if several:  # those that fall away would take the room of those that rise
            low = min(max(each.y[i].min() for each in pane.tracks), pane.tracks[0].y[i, 0])
            limits = max(limits[0], low - 0.06 * (limits[1] - low)), limits[1]
        width = (0.4 if several else 0.28) * (end - start)
        axes.set(xlim=(start - width, end), ylim=limits[:: -1 if self.staging.spring else 1])
        ticks = axes.get_xticks()
        axes.set_xticks(ticks[(ticks - start) * (ticks - end) <= 0])
        axes.axvline(start, color="#d5dae0", lw=0.8)
        self._label(axes, "t", self.case.states[i])
        if motion.floor is not None:
            axes.axhspan(limits[0], motion.floor, color="#e3e7eb", lw=0)
        for truth in motion.truths:
            axes.plot(truth.t, truth.y[i], color=GREY, lw=1)
        for track in pane.tracks:
            times = np.append(track.t, motion.times)
            self._trail(axes, track, times, _with_frames(track, i, limits), colour)

        for tracks, shade, place in [(motion.truths, GREY, 0.72), (pane.tracks, colour, 0.3)]:
            for n, track in enumerate(tracks):
                x = start - width * (1 - (n + 0.7) / (len(tracks) + 0.4) if several else place)
                level = track.at_frames[i]
                if self.staging.spring:
                    self._spring(axes, x + 0.08 * width * _COIL, np.clip(level, *limits), shade)
                size = 14 if not several else 13 if shade == GREY else 9
                self._ball(axes, np.full_like(level, x), level, shade, size)

    def _spring(self, axes: Axes, x: Floats, level: Floats, colour: str) -> None:
        top, coil = axes.get_ylim()[1], axes.plot([], [], color=colour, lw=1.1)[0]
        self._follow(coil, lambda frame: (x, np.linspace(top, level[frame], len(x))))


def _with_frames(track: Track, state: int, limits: tuple[float, float]) -> Floats:
    return np.append(bounded(track.y[state], limits), bounded(track.at_frames[state], limits))
