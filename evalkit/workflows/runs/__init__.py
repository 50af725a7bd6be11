"""What every workflow needs to make a run: its inputs, folder, manifest, trials and grades."""
