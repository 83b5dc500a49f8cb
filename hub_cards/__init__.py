"""Model cards and the shipped checkpoint."""

from pathlib import Path

SHIPPED_CHECKPOINT = str(Path(__file__).with_name("micl-gpt2-grid"))
