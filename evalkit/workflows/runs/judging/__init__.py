"""What a release asks its judge beyond grading: comparisons, second opinions and rewordings."""
