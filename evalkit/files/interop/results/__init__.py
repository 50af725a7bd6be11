"""Turns other tools' result files, and tables, into outputs and the cases that they answered.

`sources` tells the formats apart, each of which has a reader that gives `found.Results`. `choosing` narrows
those to one system and its grades, and `pairing` matches them with the other side or with a case set.
`order` says which side is the baseline.
"""
