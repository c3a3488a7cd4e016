"""Estimates the error of the finest of several runs, each of which gives more than a number."""
