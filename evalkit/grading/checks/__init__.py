"""The checks and expectations that an output passes or fails."""
