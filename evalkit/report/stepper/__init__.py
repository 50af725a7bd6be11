"""The case stepper: one widget that works live in a notebook and offline in the page."""

from evalkit.report.stepper.widget import Stepper

__all__ = ["Stepper"]
