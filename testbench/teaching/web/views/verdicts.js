// Verdicts in words. Stability and accuracy are judged apart. A verdict is [tone, word, detail].

// These errors are fractions of the true solution's size.
const MAX_ACCURATE_ERROR = 0.01;
const MAX_ROUGH_ERROR = 0.1;
const MIN_RUNAWAY_ERROR = 10;

function card(style, verdicts, footnote = "") {
  const parts = Object.entries(verdicts).map(([topic, [tone, word, detail]]) =>
    element(
      "div",
      { className: topic },
      element("b", { className: tone }, word),
      element("small", {}, detail),
    ),
  );
  const cardElement = element("div", { className: "card" }, element("h3", {}, style.title), ...parts);
  if (footnote) cardElement.append(element("p", {}, footnote));
  cardElement.style.setProperty("--colour", style.colour);
  cardElement.dataset.name = style.name;
  return cardElement;
}

// Return a run with its verdicts, its style and the figures on its stability.
function judge(run, reference, stability) {
  const { model } = run.problem,
    judged = stability.assess(run.method, run.dt),
    error = reference.errorOf(run);
  const ranAway = (run.status === "diverged" && reference.solution?.completed) || error >= MIN_RUNAWAY_ERROR;
  const explodes = run.status === "diverged" || (ranAway && judged.kind === "unstable");
  const verdicts = {
    stability: stabilityVerdict(model, judged, reference, ranAway),
    accuracy: accuracyVerdict(run, reference, error, explodes),
  };
  if (judged.deciding) verdicts.growth = growthVerdict(judged);
  return { ...judged, run, verdicts, style: { ...run.method, explodes } };
}

// Return whether the Jacobian is the same all along the solution, so that freezing it loses nothing.
const hasConstantJacobian = (model) => model.linear && !model.events.some((event) => event.sets);

function whyStabilityIsUnknown(model, reference) {
  if (!model.hasJacobian) return "too many states for a page";
  if (!model.linear && !reference.solution?.completed) return "no true solution was found";
  return "the equations are not finite here";
}

function stabilityVerdict(model, { kind, dt, limit, uncertainty, lambdas }, reference, ranAway) {
  if (kind === "unknown") return ["", "Stability unknown", whyStabilityIsUnknown(model, reference)];
  if (kind === "unlimited") {
    const spirals = lambdas.some(([re, im]) => re > 0 && im > NEGLIGIBLE_FRACTION * re);
    return ["", "No stability limit", spirals ? "the true swing grows fast" : "nothing decays or oscillates"];
  }
  const digits = digitsApart(limit, kind === "edge" ? [] : [dt], model.linear ? 4 : 2);
  const at = uncertainty
    ? `${number(limit, 2)}\u00a0±\u00a0${percent(uncertainty)}`
    : `${model.linear ? "dt =" : "near"} ${number(limit, digits)}`;
  if (Math.abs(dt / limit - 1) < uncertainty) return ["wary", "Near its limit", `which is ${at}`];
  if (kind === "edge") return ["wary", "On the limit", `growth sets in ${model.linear ? "at " : ""}${at}`];
  const word = hasConstantJacobian(model)
    ? { stable: "Stable", unstable: "Unstable" }[kind]
    : `Locally ${kind}`;
  if (kind === "unstable")
    return [
      "bad",
      word,
      limit === 0 ? "however small dt is" : dt > limit ? `past its limit, ${at}` : "at this dt",
    ];
  if (ranAway && !hasConstantJacobian(model)) return ["wary", word, "yet this run runs away"];
  if (limit === Infinity) return ["good", word, "at every dt"];
  return ["good", word, dt < limit ? `its limit is ${at}` : "but not at some smaller dt"];
}

function accuracyVerdict(run, reference, error, explodes) {
  const when = run.t.length > 1 ? `t = ${number(run.t.at(-1))}` : "the start";
  const { solution, floor } = reference;
  if (run.status === "diverged" && solution && !solution.completed) {
    return [
      "wary",
      "Diverged",
      `at ${when}; an accurate solve also breaks down, at t = ${number(solution.t.at(-1))}`,
    ];
  }
  if (run.status === "diverged") return ["bad", "Diverged", `overflowed at ${when}`];
  if (run.status === "failed") return ["bad", "Failed", `at ${when}: ${run.cause}`];
  if (run.status === "unfinished") return ["wary", "Unfinished", `too slow for a page: stopped at ${when}`];
  if (error === null) return ["wary", "Error unknown", "no true solution could be confirmed"];
  if (error < floor) {
    return floor < MAX_ACCURATE_ERROR
      ? ["good", "Accurate", `error under ${percent(floor)}`]
      : ["wary", "Error unknown", `but under ${percent(floor)}`];
  }
  const digits = digitsApart(error, [MAX_ACCURATE_ERROR, MAX_ROUGH_ERROR], 2);
  const size =
    error < MIN_RUNAWAY_ERROR ? `error ${percent(error, digits)}` : `error ${number(error, 2)} × true size`;
  if (error < MAX_ACCURATE_ERROR) return ["good", "Accurate", size];
  if (error < MAX_ROUGH_ERROR) return ["wary", "Rough", size];
  return ["bad", explodes ? "Diverged" : "Wrong", size];
}

// Format a factor to two digits of its distance from 1, or as many as `like` needs for that.
function growthFactor(value, like) {
  if (!isFinite(value)) return "over 10³⁰⁰";
  if (!(value > 0.01 && value < 100)) return number(value);
  const gap = Math.abs((like ?? value) - 1);
  if (gap < GROWTH_TOLERANCE) return like === undefined ? "1" : value.toFixed(5);
  return value.toFixed(Math.max(value < 10 ? 5 : 3, 1 - Math.floor(Math.log10(gap))));
}

// Give the figures of the mode that decides the verdict on stability.
function growthVerdict({ kind, deciding, measured }) {
  const { trueGrowth, allowed } = deciding;
  // At a limit two roots meet, which costs half of their digits.
  const factor = kind === "edge" ? Number(deciding.factor.toFixed(5)) : deciding.factor;
  const hidden = kind === "unstable" && deciding.margin <= 1;
  const figures = [`true ${growthFactor(trueGrowth)}`];
  if (growthFactor(allowed) !== "1") figures.push(`allowed ${growthFactor(allowed)}`);
  else if (measured !== null && !hidden) figures.unshift(`measured ${growthFactor(measured, factor)}`);
  const shownFactor = hidden ? `just over ${growthFactor(allowed)}` : growthFactor(factor);
  return ["", `amplitude ×\u00a0${shownFactor} a\u00a0step`, figures.join(", ")];
}
