"""One module or folder for each thing that a user does."""
