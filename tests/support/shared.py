"""Real data and Darknet's own numbers lie beside the checkout, where they are at hand."""

from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"
