"""The case stepper: one widget that works live in a notebook and offline in the page.

← and →, or `k` and `j`, move between cases. `/` searches, `n` goes to the next difference, `m` renders
markdown and `d` goes to the decision. In JupyterLab, click the stepper first. Link copies the address with
`#case=ID`. Dashed marks are remembered trials, and round ones are re-runs.

Answers are raw by default, as the graders saw them. In rendered markdown, HTML stays text, and links and
images are not loaded. An answer stays raw if rendering would hide part of it, if it has over 20,000
characters, or on a page after the first 1,000,000 characters of markdown.

A case opens on a trial that the baseline passed beside one that the candidate failed, or on an error. The
words that differ are marked. Past 1,200 differing words, the answers are compared by sentence, and past
150,000 characters the whole stretch is marked. On paper, and in a notebook that is not trusted, a table of
the worst 60 cases takes the stepper's place.

A decision is shown only once Python has confirmed it. If the kernel is silent for 8 seconds, the form is
disabled. An open stepper looks for other people's decisions every 3 seconds. A decision that you began before
theirs is refused once, with their name; send it again to overrule them. A note belongs to the case on which
you typed it, and the browser keeps it across reloads.

In a notebook the stepper asks Python for each case as it is needed, and shortens only a case of over 8 MB or
a text of over 2 million characters. In a page the cases take at most 6.5 MB compressed, or 25 MB unpacked. To
fit, long texts are shortened, and then the least worrying cases are left out. The page says so, and its
search and filters cover only what it holds.
"""

from evalkit.report.stepper.widget import Stepper

__all__ = ["Stepper"]
