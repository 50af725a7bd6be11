"""Turns other tools' result files, and tables, into outputs and the cases that they answered.

`formats` tells the formats apart, each of which has a reader that gives `model.Results`. `selection` narrows
those to one system and its grades, and `pairing` matches them with the other side or with a case set.
`side_order` says which side is the baseline.
"""
