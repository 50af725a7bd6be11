"""The gates. Each passes, blocks or asks for a review."""
