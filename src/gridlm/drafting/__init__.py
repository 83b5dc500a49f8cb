"""Drafting maintenance strategies from a language model and past cases."""
