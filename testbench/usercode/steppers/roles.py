"""What a solver's parameters may stand for, going by their names."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

FUNCTIONS = ("f", "force", "gradient")
ENDS = ("t1", "duration", "span")
STEPPING = ("h", "n", "times")
TOLERANCES = ("tol", "rtol", "atol")
ESSENTIAL = ("f", "force", "gradient", "y", "x", "v", "t0", *ENDS, *STEPPING)
"""A name that says nothing may stand for these only, since a wrong guess at them shows."""
ROLES = (*ESSENTIAL, *TOLERANCES, "slope", "jac", "mass", "args", "size", "hmax", "hmin", "most")

_BEFORE = r"(?:init|initial|cur|curr|current|start|starting|old|this)?"
_AFTER = r"(?:0|i|j|k|n|in|ini|init|initial|start|cur|curr|current|old|prev|now|vec|vector|o)?"
_LAST = r"(?:f|e|2|end|fin|final|stop|bound|last|next|new)"
_MANY = r"(?:s|eval|grid|vals|values|points|pts|array|arr|list|mesh|out|samples)"

# The first that matches counts, and its likeliest role comes first.
_NAMES = {
    r"jac\w*|dfd[xyu]|j": "jac",
    r"df|fprime": "f jac",
    r"rtol|rel\w*|epsrel|tolrel": "rtol",
    r"atol|abs\w*|epsabs|tolabs": "atol",
    r"\w*tol\w*|eps|epsilon|accuracy|precision|maxerr\w*": "tol",
    r"(?:h|dt|step)max|max(?:h|dt|step|stepsize)": "hmax h",
    r"(?:h|dt|step)min|min(?:h|dt|step|stepsize)": "hmin",
    r"max\w*(?:its?|iter\w*|steps)|(?:n|it|iter)max": "most n",
    r"n": "n size",
    r"npts|nt|n?count|points|(?:n|num|number|no|total)?(?:of)?(?:time)?"
    r"(?:steps|iter\w*|intervals|subintervals|segments)|(?:n|num\w*)(?:step|points|samples)?": "n",
    r"n?dims?|dimension|neqn?s?|nvars?|size": "size",
    r"m": "mass n",
    r"mass|masses": "mass",
    r"step": "h n",
    rf"{_BEFORE}(?:h|d[txs]|tau|[δΔ]t|delta[tx]?|stepsize|steplength|stepwidth|timestep|tstep"
    rf"|timedelta|increment){_AFTER}|(?:first|init|initial)step|htry": "h",
    r"\w*(?:span|interval|range|bounds|lims?|limits|domain)": "span times",
    rf"(?:t|time){_MANY}|tt|grid|mesh|(?:t|time)vec(?:tor)?": "times span",
    rf"x{_MANY}": "times y x",
    r"t|time": "t0 times t1 span duration",
    r"t1|tn": "t1 t0",
    rf"(?:t|time|x){_LAST}|(?:end|final|stop)(?:t|time|x)?|b|until": "t1",
    r"(?:t|time|x)max|max(?:t|time)": "t1 duration",
    r"duration|(?:total|sim|run)(?:t|time)|ttotal|tsim": "duration t1",
    rf"{_BEFORE}(?:t|time){_AFTER}|start|begin|tbegin|tmin|xmin": "t0",
    r"a": "t0 force slope",
    r"x": "y x t0 times t1",
    r"x1|xn": "t1 t0 y x",
    rf"{_BEFORE}x{_AFTER}": "y x t0 times",
    rf"{_BEFORE}(?:pos|positions?|coords?){_AFTER}": "x",
    rf"{_BEFORE}(?:vel|velocit(?:y|ies)|speed|momentum|momenta|omega){_AFTER}": "v",
    rf"{_BEFORE}v{_AFTER}": "v y",
    rf"p{_AFTER}": "v args y",
    rf"{_BEFORE}(?:[yuwzsrq]|theta|states?|vals?|values?|conditions?|cond|ics?|alpha)"
    rf"{_AFTER}|init|initial|[yu]s": "y x",
    r"(?:a|acc|accel|acceleration|f|force|dy|dydt)(?:0|n|old|prev|cur|curr|current)|k1": "slope f",
    r"args|params?|parameters|pars|constants": "args",
    r"\w*grad\w*|d[vu](?:d[xqr])?|dhdq": "gradient force f",
    r"\w*(?:acc|force|gravity)\w*|[ac]f(?:n|un|unc)": "force slope",
    r"d\w+d[tx]|d[yu]|\w+(?:prime|dot)|[yx]p0?": "f force slope v",
    r"[fg]|f(?:n|cn|x|ty|xy|yt)|\w*(?:fun|rhs|deriv|ode|model|sys|field|slope|rate|eq|dynamics|diff"
    r"|flow)\w*": "f force gradient",
}


def roles_for(name: str) -> tuple[str, ...]:
    """Empty if the name says nothing."""
    key = name.replace("_", "").lower()
    found = next((roles for names, roles in _NAMES.items() if re.fullmatch(names, key)), "")
    return tuple(found.split())


def is_loop(roles: Collection[str]) -> bool:
    refined = any(x in roles for x in (*STEPPING, *TOLERANCES))
    return "n" in roles or "times" in roles or (refined and any(x in roles for x in ENDS))


def lacking(roles: Collection[str]) -> str:
    """What keeps these from being all that a solver needs; empty if nothing does."""
    has = set(roles)
    ends, mechanical = has.intersection(ENDS), {"x", "v"} <= has
    if len(has.intersection(FUNCTIONS)) != 1:
        return "one function for the derivatives or the force"
    if ("y" in has) == mechanical or len(has & {"x", "v"}) == 1:
        return "the state, or a position and a velocity"
    if ("f" in has) == mechanical:
        return "f with a state, or a force with a position and a velocity"
    if len(ends) > 1 or {"span", "t0"} <= has or ("duration" in has and "t0" not in has):
        return "one way to tell where it starts and ends"
    if "times" in has:
        return "times, with no other start, end or count" * bool(
            has & {"t0", "t1", "duration", "n"}
        )
    stepped = "h" in has or (ends and (is_loop(has) or "t0" in has))
    return "" if stepped else "a step, a count with an end, times, or a tolerance"


def assignments(candidates: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """Every way to give each parameter a role of its own, the likeliest first."""
    names = list(candidates)

    def extend(roles: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if len(roles) == len(names):
            yield roles
            return
        for role in candidates[names[len(roles)]]:
            rivals = next((x for x in (FUNCTIONS, ENDS) if role in x), (role,))
            if not any(x in roles for x in rivals):
                yield from extend((*roles, role))

    for roles in extend(()):
        yield dict(zip(names, roles, strict=True))
