"""What every layer needs and none owns: errors, wording, JSON, git and secrets."""
