"""What the scorer reads of each name and candidate."""
