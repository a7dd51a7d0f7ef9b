"""The names of a user's own entities: spotting them in text, and matching mentions to them."""
