"""A film of ODE runs side by side, each moving beside the reference solution."""

import math
from collections.abc import Callable

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from testbench.base.arrays import Floats
from testbench.reporting.style import INK, styles_of
from testbench.reporting.wording import printable
from testbench.teaching.animation.film import Film, grid_shape, titled_figure
from testbench.teaching.animation.motion import MethodPanel, Motion, Track
from testbench.teaching.page import method_title
from testbench.teaching.presentation import axis_label, presentation_of
from testbench.teaching.reference_curve import hide_far_values, limits_around_reference

REFERENCE_COLOUR = "#8b949e"
_COIL_OFFSETS = np.array([0, 0, *[1, -1] * 7, 0, 0])
"""The sideways offsets of the vertices of a spring's zigzag."""


def make_ode_film(motion: Motion) -> Film:
    """Return a film with a panel for each method."""
    rows, columns = grid_shape(len(motion.panels))
    row_height = 3.3 if len(motion.panels) == 1 else 2.8
    inches = (max(4.2 * columns, 6.4), 0.4 + row_height * rows)
    title = printable(motion.case.title)[:40]
    if motion.references:
        title += " (true solution in grey)"
    figure, clock = titled_figure(inches, title)
    scene = _Scene(motion)
    for i, panel in enumerate(motion.panels):
        scene.add_panel(figure.add_subplot(rows, columns, i + 1), panel)

    unit = printable(motion.case.file.units.get("t", ""))[:12]
    # The clock has enough decimals to change in every frame.
    frame_interval = abs(motion.times[1] - motion.times[0])
    decimals = max(0, math.ceil(-np.log10(frame_interval) - 1e-9))
    time_format = f".{decimals}f" if decimals < 7 else ".4g"

    def set_frame(frame: int) -> None:
        clock.set_text(f"t = {motion.times[frame]:{time_format}} {unit}")
        for update in scene.updates:
            update(frame)

    return Film(figure, [*scene.moving_artists, clock], set_frame, len(motion.times))


class _Scene:
    """The artists that move in a film, and the functions that update them for a frame."""

    def __init__(self, motion: Motion) -> None:
        self.motion = motion
        self.case = motion.case
        self.presentation = presentation_of(motion.case)
        self.styles = styles_of(panel.method for panel in motion.panels)
        self.moving_artists: list[Artist] = []
        self.updates: list[Callable[[int], None]] = []

    def add_panel(self, axes: Axes, panel: MethodPanel) -> None:
        """Draw one method's runs. If the last run breaks down, a label appears at that time."""
        colour = self.styles[panel.method].colour
        title = f"{printable(method_title(panel.method))[:28]}, {panel.setting}"
        axes.set_title(title, color=INK, size=11, weight="bold")
        axes.tick_params(labelsize=9)
        axes.spines[["top", "right"]].set_visible(False)
        if self.presentation.planes:
            self._draw_in_plane(axes, panel, colour)
        else:
            self._draw_against_time(axes, panel, colour)
        if not panel.solution.completed:
            text = f"{panel.solution.status} at t = {panel.solution.t[-1]:.3g}"
            label = axes.text(0.5, 0.85, text, transform=axes.transAxes, ha="center", size=11)
            label.set_bbox({"facecolor": "white", "edgecolor": colour})
            has_ended = np.isnan(panel.tracks[-1].y_at_frames[0])
            self.moving_artists.append(label)
            self.updates.append(lambda frame: label.set_visible(bool(has_ended[frame])))

    def _axis_limits(self, *states: int) -> tuple[float, float]:
        """Return limits for an axis that shows these states, which are the same in every panel."""
        rows = list(states)
        references = [track.y[rows].ravel() for track in self.motion.references]
        runs = [track.y[rows] for panel in self.motion.panels for track in panel.tracks]
        return limits_around_reference(np.concatenate([[], *references]), runs)

    def _label_axes(self, axes: Axes, x_name: str, y_name: str) -> None:
        axes.set_xlabel(printable(axis_label(self.case, x_name))[:30], size=10)
        axes.set_ylabel(printable(axis_label(self.case, y_name))[:30], size=10)

    def _animate_line(
        self, line: Line2D, points_at: Callable[[int], tuple[Floats, Floats]]
    ) -> None:
        self.moving_artists.append(line)
        self.updates.append(lambda frame: line.set_data(*points_at(frame)))

    def _add_trail(self, axes: Axes, track: Track, x: Floats, y: Floats, colour: str) -> None:
        """Add a line through the track's points so far, which ends at the present position.

        `x` and `y` have a value for each of the track's times, and then one for each frame.
        """
        times = self.motion.times
        direction = np.sign(times[-1] - times[0])
        points_passed = np.searchsorted(direction * track.t, direction * times, side="right")
        indices = [
            np.append(np.arange(count), len(track.t) + frame)
            for frame, count in enumerate(points_passed)
        ]
        (line,) = axes.plot([], [], color=colour, lw=1.6)
        self._animate_line(line, lambda frame: (x[indices[frame]], y[indices[frame]]))

    def _add_ball(self, axes: Axes, x: Floats, y: Floats, colour: str, size: float) -> None:
        (ball,) = axes.plot([], [], "o", color=colour, ms=size, mec="white", mew=0.6)
        self._animate_line(ball, lambda frame: (x[frame : frame + 1], y[frame : frame + 1]))

    def _add_spring(self, axes: Axes, x: Floats, lower_end: Floats, colour: str) -> None:
        top = axes.get_ylim()[1]
        (coil,) = axes.plot([], [], color=colour, lw=1.1)
        self._animate_line(coil, lambda frame: (x, np.linspace(top, lower_end[frame], len(x))))

    def _draw_in_plane(self, axes: Axes, panel: MethodPanel, colour: str) -> None:
        """Draw each pair of states as a ball that leaves a trail."""
        pairs = self.presentation.planes
        x_limits = self._axis_limits(*(i for i, _ in pairs))
        y_limits = self._axis_limits(*(j for _, j in pairs))
        axes.set(xlim=x_limits, ylim=y_limits, aspect="equal")
        self._label_axes(axes, *(self.case.states[i] for i in pairs[0]))
        for i, j in pairs:
            for track in self.motion.references:
                axes.plot(track.y[i], track.y[j], color=REFERENCE_COLOUR, lw=1)
                self._add_ball(
                    axes, track.y_at_frames[i], track.y_at_frames[j], REFERENCE_COLOUR, 12
                )
            for track in panel.tracks:
                x, y = _trail_values(track, i, x_limits), _trail_values(track, j, y_limits)
                self._add_trail(axes, track, x, y, colour)
                self._add_ball(axes, track.y_at_frames[i], track.y_at_frames[j], colour, 9)

    def _draw_against_time(self, axes: Axes, panel: MethodPanel, colour: str) -> None:
        """Draw the main state against time and, in a strip on the left, a ball at that height."""
        motion = self.motion
        state = self.presentation.main_state
        start, end = self.case.span
        has_several_tracks = len(panel.tracks) > 1
        low, high = self._axis_limits(state)
        if has_several_tracks:  # crop tracks that plunge, or they would flatten the others
            highest_minimum = max(track.y[state].min() for track in panel.tracks)
            bottom = min(highest_minimum, panel.tracks[0].y[state, 0])
            low = max(low, bottom - 0.06 * (high - bottom))
        strip_width = (0.4 if has_several_tracks else 0.28) * (end - start)
        # A spring hangs, so its axis points down.
        y_limits = (high, low) if self.presentation.is_spring else (low, high)
        axes.set(xlim=(start - strip_width, end), ylim=y_limits)
        ticks = axes.get_xticks()
        axes.set_xticks(ticks[(ticks - start) * (ticks - end) <= 0])
        axes.axvline(start, color="#d5dae0", lw=0.8)
        self._label_axes(axes, "t", self.case.states[state])
        if motion.ground_level is not None:
            axes.axhspan(low, motion.ground_level, color="#e3e7eb", lw=0)
        for track in motion.references:
            axes.plot(track.t, track.y[state], color=REFERENCE_COLOUR, lw=1)
        for track in panel.tracks:
            times = np.append(track.t, motion.times)
            self._add_trail(axes, track, times, _trail_values(track, state, (low, high)), colour)

        # A single run's ball is beside the reference's. With several, each overlays its reference.
        for tracks, ball_colour, lone_offset, shared_size in [
            (motion.references, REFERENCE_COLOUR, 0.72, 13),
            (panel.tracks, colour, 0.3, 9),
        ]:
            for lane, track in enumerate(tracks):
                if has_several_tracks:
                    offset, size = 1 - (lane + 0.7) / (len(tracks) + 0.4), shared_size
                else:
                    offset, size = lone_offset, 14
                x = start - strip_width * offset
                heights = track.y_at_frames[state]
                if self.presentation.is_spring:
                    coil_x = x + 0.08 * strip_width * _COIL_OFFSETS
                    self._add_spring(axes, coil_x, np.clip(heights, low, high), ball_colour)
                self._add_ball(axes, np.full_like(heights, x), heights, ball_colour, size)


def _trail_values(track: Track, state: int, limits: tuple[float, float]) -> Floats:
    """Return a state at each of the track's times, and then at each frame."""
    at_steps = hide_far_values(track.y[state], limits)
    return np.append(at_steps, hide_far_values(track.y_at_frames[state], limits))
