"""What a report shows of a tank."""
