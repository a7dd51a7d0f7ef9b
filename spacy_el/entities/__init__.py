"""Editing, looking up and completing the entities of a linker."""
