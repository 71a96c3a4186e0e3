"""Small utilities that every other package may import."""
