"""What a report shows of a grid study."""
