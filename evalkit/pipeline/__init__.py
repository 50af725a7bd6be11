"""The stages of a run, which the commands, the notebooks and the Python API all share."""
