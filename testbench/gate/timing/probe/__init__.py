"""The code that runs inside each side's process, in the user's own environment.

This folder is copied out to run, so it must import nothing else of the testbench.
"""
