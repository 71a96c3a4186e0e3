"""Small tools that every part may use."""
