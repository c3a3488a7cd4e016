"""Reads the tables of numbers that people and their programs write. Start at reader.py."""
