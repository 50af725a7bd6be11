"""Sets the two sides against each other: case by case, and on average."""
