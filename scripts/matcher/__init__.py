"""Makes the training data of the spotter and the matcher from Wikipedia, and fits them."""
