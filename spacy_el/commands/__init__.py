"""What the command line starts: building, tuning, pretraining, export and display."""
