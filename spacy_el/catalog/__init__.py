"""What the network knows of each entity: profiles, edits, leaving out, search by vector."""
