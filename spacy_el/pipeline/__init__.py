"""The spaCy component and its thinc model."""

FACTORY = "entity_linker_pt"
