"""The scores that evalkit computes for an output."""
