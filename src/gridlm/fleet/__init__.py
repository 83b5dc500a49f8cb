"""Classifying the days of one meter or many: whose labels apply, the run itself, and its results."""
