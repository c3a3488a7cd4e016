"""One reader for the tables of numbers that people and their programs write."""
