"""On the PYTHONPATH of every child process, so that a Python among them runs `sitecustomize`."""
