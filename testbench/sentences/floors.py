"""Why a run's error can't be measured, as phrases that the judge puts into its sentences.

The phrase for a floor completes "The error is …". The phrase for an unusable run is a clause.
"""


def round_off() -> str:
    return "at the round-off floor"


def single_precision() -> str:
    return "at the round-off floor of single precision"


def model_precision() -> str:
    return "hidden by the single precision of the case's function"


def finite_differences() -> str:
    return "at the floor that the solver's differences of f set"


def beyond_reference() -> str:
    return "beyond the reference"


def rounded_coefficients() -> str:
    return "hidden by the rounding of the method's coefficients"


def table_digits(digits: str) -> str:
    """Blame a table's values, which have `digits`, such as "5 decimals"."""
    return f"hidden by the table's {digits}"


def time_digits(digits: str) -> str:
    """Blame a table's times, which have `digits`."""
    return f"hidden by the table's times, which have {digits}"


def solver_digits() -> str:
    return "hidden by the digits that the solver prints or computes with"


def field_digits() -> str:
    return "too small for the digits printed"


def time_step_error() -> str:
    return "hidden by the time step's error"


def sampling_noise() -> str:
    return "within the sampling noise"


def reference_or_tolerance() -> str:
    return "at a constant level, such as a reference or an iteration's tolerance sets"


def run_failed(status: str, message: str) -> str:
    """Say how a run ended. `status` is a verb in the past tense, such as "diverged"."""
    return f"the run {status}: {message}"
