"""Arrays in, numbers and verdicts out. Nothing here runs a solver or draws."""
