"""Judges saved series of an invariant: each one's drift, and the order of their fluctuation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from testbench.analysis.judge import AllOf, Behaviour, DriftClaim, decide, with_next_run
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MAX_STALLED_RATE
from testbench.analysis.outline import outline
from testbench.analysis.series import SeriesFit, fit_series, fluctuations
from testbench.base.errors import InputError
from testbench.contracts import (
    Bound,
    Defect,
    Evidence,
    Judgement,
    MeasureOnly,
    Obstacle,
    OrderClaim,
    Sample,
)
from testbench.readers.series import SavedSeries
from testbench.results.findings import Why
from testbench.results.records import Drift, DriftVerdict, Level
from testbench.sentences import drift as drift_sentences
from testbench.sentences import floors as floor_sentences
from testbench.sentences import series as series_sentences
from testbench.sentences.phrases import paragraph

MAX_STORED_JUMPS = 10_000
"""A finding lists up to this many jumps."""
PRINTED_DIGITS = Why("too-few-digits", floor_sentences.field_digits())


def study_series(
    runs: Sequence[SavedSeries], order: float | None, within: float | None
) -> list[Drift]:
    """Return a finding for each run of one quantity. That of the smallest step has the order."""
    runs = _with_steps(runs)
    fits = [fit_series(run.t, run.values, run.rounding) for run in runs]
    steps = [run.dt for run in runs if run.dt]
    has_ladder = 1 < len(runs) == len(set(steps))
    if order and not has_ladder:
        if len(runs) == 1:
            raise InputError("an order needs runs at several steps. Give three files or more.")
        raise InputError(f"order: {series_sentences.steps_unknown()}")

    finest = steps.index(min(steps)) if has_ladder else len(runs) - 1
    exponent, on_order, sentence = None, None, ""
    if has_ladder:
        exponent, on_order, sentence = _judge_order(runs, fits, order)
    elif len(runs) > 1:
        sentence = series_sentences.steps_unknown()
    findings = []
    for i, (run, fit) in enumerate(zip(runs, fits, strict=True)):
        is_finest = i == finest
        finding = _finding(run, fit, within, on_order if is_finest else None)
        message = paragraph([finding.message, sentence if is_finest else None])
        findings.append(replace(finding, message=message, dt_exponent=exponent))
    return findings


def _with_steps(runs: Sequence[SavedSeries]) -> Sequence[SavedSeries]:
    """Take the time between rows for the step, if no file has one and that tells them all apart."""
    intervals = {run.row_interval for run in runs} - {None}
    if any(run.dt for run in runs) or not 1 < len(intervals) == len(runs):
        return runs
    sentence = series_sentences.step_from_rows()
    return [
        replace(run, dt=run.row_interval, reading=paragraph([run.reading, sentence]))
        for run in runs
    ]


def _judge_order(
    runs: Sequence[SavedSeries], fits: Sequence[SeriesFit], order: float | None
) -> tuple[float | None, Judgement | None, str]:
    """Return the power of dt that the fluctuation goes as, any judgement on it, and a sentence."""
    complete = [
        (run.dt or 0, fit)
        for run, fit in zip(runs, fits, strict=True)
        if fit.drift is not None and run.blows_up_at is None and not run.stop_message
    ]
    complete.sort(key=lambda pair: pair[0])
    samples = []
    if len(complete) > 1:
        measured = fluctuations([fit for _, fit in complete])
        for (dt, fit), (size, scatter) in zip(complete, measured, strict=True):
            # Rounding to a last place of `noise` has a standard deviation of noise/√12.
            floor = FLOOR_MARGIN * fit.noise * fit.scale / 12
            level = Level(dt, size)
            samples.append(Sample(level, floor, PRINTED_DIGITS, stderr=scatter, saturates=False))

    measurement = decide(samples, MeasureOnly())
    rates, exponent = measurement.rates, measurement.order
    if rates and exponent is None:
        exponent = float(np.mean(rates[-2:]))
    if exponent is None:
        sentence = series_sentences.fluctuation_hidden()
    elif abs(exponent) < MAX_STALLED_RATE:
        sentence = series_sentences.independent_of_step(rates)
    else:
        sentence = series_sentences.falls_with_step(exponent, rates)
    if not order:
        return exponent, None, sentence
    judgement = decide(samples, OrderClaim(order))
    verdict = series_sentences.about_fluctuation(with_next_run(judgement, "dt"))
    is_stalled = exponent is not None and abs(exponent) < MAX_STALLED_RATE
    return exponent, judgement, paragraph([verdict, sentence if is_stalled else None])


def _finding(
    run: SavedSeries, fit: SeriesFit, within: float | None, on_order: Judgement | None
) -> Drift:
    """Judge one run. Nothing is known of its method, so only a user's claims are checks."""
    verdict: DriftVerdict = fit.verdict if run.blows_up_at is None else "diverged"
    parts = [decide([Behaviour(verdict, cycles=0)], DriftClaim())]
    sentences = [] if verdict == "diverged" else _describe(run.name, fit)
    if within:
        sample = Sample(Level(0, fit.largest_change), fit.noise, PRINTED_DIGITS)
        parts.append(decide([sample], Bound(within, series_sentences.largest_change())))
        sentences.append(parts[-1].message)
    if on_order:
        parts.append(on_order)

    evidence: list[Evidence] = []
    if run.blows_up_at is not None:
        evidence.append(Defect("blows-up", ""))
        sentences = [series_sentences.blows_up(run.name, run.blows_up_at)]
    elif run.stop_message:
        evidence.append(Obstacle("run-failed", "", blocks="pass"))
        sentences.append(series_sentences.stopped(run.stop_message))
    elif fit.undecided and not (len(parts) > 1 and fit.undecided.reason == "wanders"):
        # A claim on the size or the order of the changes holds or fails whatever their shape.
        evidence.append(Obstacle(fit.undecided.reason, "", blocks="pass"))
    judgement = decide(parts, AllOf(), evidence)

    elapsed = float(abs(fit.t[-1] - fit.t[0]))
    drift = None if verdict == "diverged" else fit.drift
    return Drift(
        case=run.source,
        method="saved" if run.dt is None else f"dt = {run.dt:g}",
        invariant=run.name,
        verdict=verdict,
        max_deviation=float(np.abs(fit.deviation).max()),
        drift=drift,
        message=paragraph(sentences),
        rate=None if drift is None else drift / elapsed,
        scale=fit.scale,
        dt=run.dt,
        deviation=outline(run.name, fit.t, fit.deviation),
        jumps=list(fit.jumps[:MAX_STORED_JUMPS]),
        uncertainty=None if drift is None else (fit.uncertainty or 0) / elapsed,
        fluctuation=float(fit.deviation.std()),
        reading=run.reading,
        reason=judgement.reason,
    )


def _describe(name: str, fit: SeriesFit) -> list[str]:
    """Return the sentences that say what a series does."""
    if fit.verdict == "conserved":
        return [drift_sentences.conserved(fit.largest_change)]
    sentences = []
    is_drift = fit.verdict in ("growing", "decaying")
    if is_drift and fit.drift:
        sentences.append(series_sentences.drifts(name, fit.drift, fit.is_relative))
    else:
        lowest, highest = fit.deviation.min(), fit.deviation.max()
        sentences.append(series_sentences.stays_between(name, lowest, highest, fit.is_relative))
    if fit.undecided:
        sentences.append(fit.undecided.message)
    elif fit.drift is not None and fit.uncertainty is not None:
        elapsed = abs(fit.t[-1] - fit.t[0])
        rate, uncertainty = fit.drift / elapsed, fit.uncertainty / elapsed
        scale = fit.scale if fit.is_relative else None
        sentences.append(series_sentences.rate(rate, uncertainty, is_drift, scale))
    if fit.jumps_add_up:
        sentences.append(series_sentences.jumps_add_up(len(fit.jumps)))
    elif fit.jumps:
        sentences.append(drift_sentences.has_jumps(fit.jumps))
    return sentences
