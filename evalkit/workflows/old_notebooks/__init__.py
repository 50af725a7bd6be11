"""Recognises and renews copies of the notebooks from before 0.3.0, which import modules that are gone."""
