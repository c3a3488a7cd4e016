"""What a report shows of a case and its runs: descriptions, charts and tables, as data."""
