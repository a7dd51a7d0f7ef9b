"""Cuts a trained pipeline down to the starter, and corrects its entities."""
