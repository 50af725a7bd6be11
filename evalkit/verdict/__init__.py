"""From both sides' grades to the verdict: which cases regressed, what to call next, and the gates."""
