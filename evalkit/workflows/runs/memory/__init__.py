"""Uses the baseline's trials from earlier runs, so that they are paid for once."""
