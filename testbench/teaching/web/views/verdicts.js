// Verdicts in words. Stability and accuracy are judged apart. A verdict is [tone, word, detail].
function card(style, verdicts, footnote = "") {
  const parts = Object.entries(verdicts).map(([topic, [tone, word, detail]]) =>
    element(
      "div",
      { className: topic },
      element("b", { className: tone }, word),
      element("small", {}, detail),
    ),
  );
  const made = element(
    "div",
    { className: "card" },
    element("h3", {}, style.title),
    ...parts,
    element("p", {}, footnote),
  );
  made.style.setProperty("--colour", style.colour);
  made.dataset.name = style.name;
  return made;
}

function stabilityVerdict(model, { kind, dt, limit }) {
  if (kind === "unknown") {
    return [
      "",
      "Stability unknown",
      model.analysed
        ? "no finite Jacobian to judge by"
        : "too many states for a page: run testbench stability",
    ];
  }
  if (kind === "unlimited") return ["", "No stability limit", "nothing decays or oscillates"];
  const everywhere = model.linear && !model.events.some((event) => event.sets);
  const tone = { stable: "good", unstable: "bad", edge: "wary" }[kind];
  const word =
    kind === "edge"
      ? "On the limit"
      : everywhere
        ? { stable: "Stable", unstable: "Unstable" }[kind]
        : `Locally ${kind}`;
  const at = model.linear ? `dt = ${number(limit, 4)}` : `near dt = ${number(limit, 2)}`;
  if (kind === "edge") return [tone, word, `growth sets in here, ${at}`];
  if (kind === "unstable")
    return [
      tone,
      word,
      limit === 0 ? "however small dt is" : dt > limit ? `past its limit, ${at}` : "at this dt",
    ];
  return [
    tone,
    word,
    limit === Infinity
      ? "at every dt"
      : dt < limit
        ? `its limit is ${at}`
        : "at this dt, but not at some smaller ones",
  ];
}

function accuracyVerdict(run, reference, unstable) {
  const when = `t = ${number(run.t.at(-1))}`;
  const { guide } = reference;
  if (run.status === "diverged" && guide && !guide.completed) {
    return ["wary", "Diverged", `at ${when}; the true solution breaks down at t = ${number(guide.t.at(-1))}`];
  }
  if (run.status === "diverged") return ["bad", "Diverged", `ran off beyond measure at ${when}`];
  if (run.status === "failed") return ["bad", "Failed", `at ${when}: ${run.cause}`];
  if (run.status === "unfinished") return ["wary", "Unfinished", `too much work for a page by ${when}`];
  const error = reference.errorOf(run);
  if (error === null) return ["wary", "Error unknown", "no true solution could be confirmed"];
  const size = error < 10 ? `error ${percent(error)}` : `error ${number(error, 2)} × the true size`;
  if (error < reference.floor) {
    return reference.floor < 0.01
      ? ["good", "Accurate", `error under ${percent(reference.floor)}`]
      : ["wary", "Error unknown", `but under ${percent(reference.floor)}`];
  }
  if (error < 0.01) return ["good", "Accurate", size];
  if (error < 0.1) return ["wary", "Rough", size];
  return ["bad", unstable && error >= 10 ? "Diverged" : "Wrong", size];
}

function growthNote(model, { predicted, measured, truly }) {
  if (predicted === undefined) return "";
  return `Growth a step${model.linear ? "" : ", at the hardest point"}: predicted ${growthFactor(predicted)}, measured ${growthFactor(measured)}, true ${number(truly, 6)}`;
}
