"""`evaluate.Metric` modules for Chinese and English drafts. None fetches a script, and scores are fractions."""
