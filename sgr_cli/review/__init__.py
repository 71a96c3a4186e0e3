"""The page on which a person settles labels."""
