"""Trainers and their launch scripts."""
