"""Other tools' files, turned into records at the edge, and back."""
