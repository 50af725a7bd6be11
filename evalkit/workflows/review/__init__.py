"""The parts of a blind review: its sample, page, sheets, votes and results. `evalkit.review` joins them."""
