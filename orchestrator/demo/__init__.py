"""The model that runs when the user names none."""

from pathlib import Path

DEMO_MODEL = Path(__file__).with_name("demo.pte")
