"""Image files: their pixels, and the classes and splits that their paths give."""
