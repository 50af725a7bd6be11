"""The five kinds of system under test, behind one interface."""
