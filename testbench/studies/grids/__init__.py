"""A grid study, which needs no case: from a table, from saved runs, or by running a code."""
