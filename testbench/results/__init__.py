"""What a study found, as plain data, and how it is stored."""
