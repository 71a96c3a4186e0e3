"""Auditing the labels of a data set."""
