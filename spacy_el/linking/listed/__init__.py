"""Links to a user's own names: spots them, and weighs their entities against one another and Wikipedia's."""
