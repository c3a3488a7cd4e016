// Verdicts in words. Stability and accuracy are judged apart. A verdict is [tone, word, detail].
const ACCURATE = 0.01,
  ROUGH = 0.1,
  FAR_OFF = 10; // errors, as shares of the true solution's size

function card(style, verdicts, footnote = "") {
  const parts = Object.entries(verdicts).map(([topic, [tone, word, detail]]) =>
    element(
      "div",
      { className: topic },
      element("b", { className: tone }, word),
      element("small", {}, detail),
    ),
  );
  const made = element("div", { className: "card" }, element("h3", {}, style.title), ...parts);
  if (footnote) made.append(element("p", {}, footnote));
  made.style.setProperty("--colour", style.colour);
  made.dataset.name = style.name;
  return made;
}

// A run with all that is said of it.
function judge(run, reference, stability) {
  const { model } = run.problem,
    judged = stability.assess(run.method, run.dt),
    error = reference.errorOf(run);
  const ranAway = (run.status === "diverged" && reference.guide?.completed) || error >= FAR_OFF;
  const explodes = run.status === "diverged" || (ranAway && judged.kind === "unstable");
  const verdicts = {
    stability: stabilityVerdict(model, judged, ranAway),
    accuracy: accuracyVerdict(run, reference, error, explodes),
  };
  if ("predicted" in judged) verdicts.growth = growthVerdict(judged);
  return { ...judged, run, verdicts, style: { ...run.method, explodes } };
}

// Whether the equations are the same all along the path, so that freezing them loses nothing.
const sameEverywhere = (model) => model.linear && !model.events.some((event) => event.sets);

function stabilityVerdict(model, { kind, dt, limit }, ranAway) {
  if (kind === "unknown") {
    const why = model.analysed ? "no finite Jacobian to judge by" : "too many states for a page";
    return ["", "Stability unknown", why];
  }
  if (kind === "unlimited") return ["", "No stability limit", "nothing decays or oscillates"];
  const digits = digitsApart(limit, kind === "edge" ? [] : [dt], model.linear ? 4 : 2);
  const at = `${model.linear ? "dt =" : "near"} ${number(limit, digits)}`;
  if (kind === "edge") return ["wary", "On the limit", `growth sets in ${model.linear ? "at " : ""}${at}`];
  const word = sameEverywhere(model) ? { stable: "Stable", unstable: "Unstable" }[kind] : `Locally ${kind}`;
  if (kind === "unstable")
    return [
      "bad",
      word,
      limit === 0 ? "however small dt is" : dt > limit ? `past its limit, ${at}` : "at this dt",
    ];
  if (ranAway && !sameEverywhere(model)) return ["wary", word, "yet this run runs away"];
  if (limit === Infinity) return ["good", word, "at every dt"];
  return ["good", word, dt < limit ? `its limit is ${at}` : "but not at some smaller dt"];
}

function accuracyVerdict(run, reference, error, explodes) {
  const when = `t = ${number(run.t.at(-1))}`;
  const { guide, floor } = reference;
  if (run.status === "diverged" && guide && !guide.completed) {
    return ["wary", "Diverged", `at ${when}; the true solution breaks down at t = ${number(guide.t.at(-1))}`];
  }
  if (run.status === "diverged") return ["bad", "Diverged", `beyond measure at ${when}`];
  if (run.status === "failed") return ["bad", "Failed", `at ${when}: ${run.cause}`];
  if (run.status === "unfinished") return ["wary", "Unfinished", `too much work for a page by ${when}`];
  if (error === null) return ["wary", "Error unknown", "no true solution could be confirmed"];
  if (error < floor) {
    return floor < ACCURATE
      ? ["good", "Accurate", `error under ${percent(floor)}`]
      : ["wary", "Error unknown", `but under ${percent(floor)}`];
  }
  const digits = digitsApart(error, [ACCURATE, ROUGH], 2);
  const size = error < FAR_OFF ? `error ${percent(error, digits)}` : `error ${number(error, 2)} × true size`;
  if (error < ACCURATE) return ["good", "Accurate", size];
  if (error < ROUGH) return ["wary", "Rough", size];
  return ["bad", explodes ? "Diverged" : "Wrong", size];
}

// A factor to two digits of its distance from 1, or as many as `like` needs for that.
function growthFactor(value, like) {
  if (!(value > 0.01 && value < 100)) return number(value);
  const gap = Math.abs((like ?? value) - 1);
  if (gap < RESOLUTION) return like === undefined ? "1" : value.toFixed(5);
  return value.toFixed(Math.max(value < 10 ? 5 : 3, 1 - Math.floor(Math.log10(gap))));
}

function growthVerdict({ kind, predicted, measured, truly }) {
  // At a limit two roots meet, which costs half of their digits.
  const factor = kind === "edge" ? Number(predicted.toFixed(5)) : predicted;
  const hidden = kind === "unstable" && Math.abs(factor - 1) < RESOLUTION;
  const said = hidden ? "just over 1" : growthFactor(factor);
  const trial = measured === null || hidden ? "" : `measured ${growthFactor(measured, factor)}, `;
  return ["", `amplitude ×\u00a0${said} a\u00a0step`, `${trial}true ${growthFactor(truly)}`];
}
