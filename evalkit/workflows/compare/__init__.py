"""Gates results that exist already."""
