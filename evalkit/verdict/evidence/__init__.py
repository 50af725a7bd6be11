"""Both sides' trials and grades, gathered by case."""
