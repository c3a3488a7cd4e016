"""The roles that a solver's parameters may have, going by their names.

A role is a word of a form, such as `h` or `span`; docs/reference/python-solvers.md lists them.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

RHS_ROLES = ("f", "force", "gradient")
"""A solver takes one of these, for the right-hand side."""
PART_JACOBIAN_ROLES = ("jac1", "jac2")
"""These are the Jacobians of a split solver's two parts, which have the roles f and f2."""
DERIVATIVE_ROLES = ("jac", *PART_JACOBIAN_ROLES, "dfdt")
"""Each of these is a function that gives a derivative of the right-hand side."""
END_ROLES = ("t1", "duration", "span")
"""Each of these tells a solver where to end."""
STEP_ROLES = ("h", "n", "times")
"""Each of these sets the size of a solver's steps."""
TOLERANCE_ROLES = ("tol", "rtol", "atol")
"""Each of these is a tolerance, for the step control or for an iteration."""
GUESSABLE_ROLES = (*RHS_ROLES, "y", "x", "v", "t0", *END_ROLES, *STEP_ROLES)
"""A name that says nothing may stand for these only, since a wrong guess at them shows."""
ROLES = (
    *GUESSABLE_ROLES,
    *TOLERANCE_ROLES,
    "slope",
    "f2",
    *DERIVATIVE_ROLES,
    "mass",
    "args",
    "size",
    "hmax",
    "hmin",
    "most",
)
"""These are all the roles."""

# These patterns are the affixes with which names are commonly written.
_PREFIX = r"(?:init|initial|cur|curr|current|start|starting|old|this)?"
_SUFFIX = r"(?:0|i|j|k|n|in|ini|init|initial|start|cur|curr|current|old|prev|now|vec|vector|o)?"
_END_SUFFIX = r"(?:f|e|2|end|fin|final|stop|bound|last|next|new)"
_PLURAL_SUFFIX = r"(?:s|eval|grid|vals|values|points|pts|array|arr|list|mesh|out|samples)"

# The first pattern that matches counts, and its likeliest role comes first.
_ROLES_BY_PATTERN = {
    r"(?:df|del?f|partialf?)d?t(?:fn|func?)?|dtf|partialtf|f(?:un)?dt|d(?:rhs|fun)dt"
    r"|timederiv\w*|tgrad|jact": "dfdt",
    r"ft|fdot": "dfdt f force",
    r"jac\w*|dfd[yu](?:fn|func?)?|j(?:f|fn|func?)?|(?:f|rhs|get)jac(?:obian)?": "jac",
    r"dfdx": "jac dfdt",
    r"df|fprime|fy": "f jac",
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
    rf"{_PREFIX}(?:h|d[txs]|tau|[δΔ]t|delta[tx]?|stepsize|steplength|stepwidth|timestep|tstep"
    rf"|timedelta|increment){_SUFFIX}|(?:first|init|initial)step|htry": "h",
    r"\w*(?:span|interval|range|bounds|lims?|limits|domain)": "span times",
    rf"(?:t|time){_PLURAL_SUFFIX}|tt|grid|mesh|(?:t|time)vec(?:tor)?": "times span",
    rf"x{_PLURAL_SUFFIX}": "times y x",
    r"t|time": "t0 times t1 span duration",
    r"t1|tn": "t1 t0",
    rf"(?:t|time|x){_END_SUFFIX}|(?:end|final|stop)(?:t|time|x)?|b|until": "t1",
    r"(?:t|time|x)max|max(?:t|time)": "t1 duration",
    r"duration|(?:total|sim|run)(?:t|time)|ttotal|tsim": "duration t1",
    r"(?:start|starting|begin|beginning)(?:0|at|point|val|value)?": "t0 y x",
    r"init|initial": "y x t0",
    rf"{_PREFIX}(?:t|time){_SUFFIX}|tbegin|tmin|xmin": "t0",
    r"a": "t0 force slope",
    r"x": "y x t0 times t1",
    r"x1|xn": "t1 t0 y x",
    rf"{_PREFIX}x{_SUFFIX}": "y x t0 times",
    rf"{_PREFIX}(?:pos|positions?|coords?){_SUFFIX}": "x",
    rf"{_PREFIX}(?:vel|velocit(?:y|ies)|speed|momentum|momenta|omega){_SUFFIX}": "v",
    rf"{_PREFIX}v{_SUFFIX}": "v y",
    rf"p{_SUFFIX}": "v args y",
    rf"{_PREFIX}(?:[yuwzsrq]|theta|states?|vals?|values?|conditions?|cond|ics?|alpha)"
    rf"{_SUFFIX}|[yu]s": "y x",
    r"(?:a|acc|accel|acceleration|f|force|dy|dydt)(?:0|n|old|prev|cur|curr|current)|k1": "slope f",
    r"args|params?|parameters|pars|constants": "args",
    r"\w*grad\w*|d[vu](?:d[xqr])?|dhdq": "gradient force f",
    r"\w*(?:acc|force|gravity)\w*|[ac]f(?:n|un|unc)": "force slope",
    r"d\w+d[tx]|d[yu]|\w+(?:prime|dot)|[yx]p0?": "f force slope v",
    r"[fg]|f(?:n|cn|x|ty|xy|yt)|\w*(?:fun|rhs|deriv|ode|model|sys|field|slope|rate|eq|dynamics|diff"
    r"|flow)\w*": "f force gradient",
}


def roles_for(name: str) -> tuple[str, ...]:
    """Return the roles that a parameter's name suggests, the likeliest first, or none."""
    plain_name = name.replace("_", "").lower()
    for pattern, roles in _ROLES_BY_PATTERN.items():
        if re.fullmatch(pattern, plain_name):
            return tuple(roles.split())
    return ()


def make_a_loop(roles: Collection[str]) -> bool:
    """Return whether a solver with these roles covers a span in one call."""
    if "n" in roles or "times" in roles:
        return True
    can_be_refined = any(role in roles for role in (*STEP_ROLES, *TOLERANCE_ROLES))
    return can_be_refined and any(role in roles for role in END_ROLES)


def unmet_requirement(roles: Collection[str]) -> str | None:
    """Return what a solver needs and these roles do not give, or None if they are complete."""
    given = set(roles)
    ends = given.intersection(END_ROLES)
    is_mechanical = {"x", "v"} <= given
    if len(given.intersection(RHS_ROLES)) != 1:
        return "one function for the derivatives or the force"
    if ("y" in given) == is_mechanical or len(given & {"x", "v"}) == 1:
        return "the state, or a position and a velocity"
    if ("f" in given) == is_mechanical:
        return "f with a state, or a force with a position and a velocity"
    if is_mechanical and given & {"f2", "dfdt"}:
        return "one state, and not a position and a velocity, beside f2 or dfdt"
    if "f2" not in given and given.intersection(PART_JACOBIAN_ROLES):
        return "two parts, f and f2, beside jac1 or jac2"
    if len(ends) > 1 or {"span", "t0"} <= given or ("duration" in given and "t0" not in given):
        return "one way to tell where it starts and ends"
    if "times" in given:
        if given & {"t0", "t1", "duration", "n"}:
            return "times, with no other start, end or count"
        return None
    if "h" in given or (ends and (make_a_loop(given) or "t0" in given)):
        return None
    return "a step, a count with an end, times, or a tolerance"


def role_assignments(candidates: Mapping[str, Sequence[str]]) -> Iterator[dict[str, str]]:
    """Yield every way to give each parameter a role of its own, the likeliest first."""
    names = list(candidates)

    def extend(assigned: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if len(assigned) == len(names):
            yield assigned
            return
        for role in candidates[names[len(assigned)]]:
            exclusive = next((group for group in (RHS_ROLES, END_ROLES) if role in group), (role,))
            if not any(other in assigned for other in exclusive):
                yield from extend((*assigned, role))

    for roles in extend(()):
        yield dict(zip(names, roles, strict=True))
