"""The case stepper: one widget that works live in a notebook and offline in the page.

Previous and Next, ← and →, or `k` and `j` move between cases. In JupyterLab, click the stepper first. Link
copies the address with `#case=ID`. From Python, `stepper.narrow(case_ids, "a label")` chooses the cases, and
`stepper.narrow(None)` undoes it.

A case opens on a trial that the baseline passed beside one that the candidate failed, or on an error. The
words that differ are marked. Past 1,200 differing words, the answers are compared by sentence, and past
150,000 characters the whole stretch is marked. On paper, and in a notebook that is not trusted, a table of
the worst 60 cases takes the stepper's place.

A decision is shown only once Python has confirmed it. If the kernel is silent for 8 seconds, the form is
disabled. An open stepper looks for other people's decisions every 3 seconds. A decision that you began before
theirs is refused once, with their name; send it again to overrule them. A note belongs to the case on which
you typed it, and the browser keeps it across reloads.

In a notebook the stepper asks Python for each case as it is needed, and shortens only a case of over 8 MB or
a text of over 2 million characters. In the page it takes at most 7 MB. To fit, it shortens long texts in the
middle and keeps fewer of a case's answers, then leaves out the least worrying cases. The page says what was
shortened or left out, and its search and filters cover only what it holds.
"""

from evalkit.report.stepper.widget import Stepper

__all__ = ["Stepper"]
