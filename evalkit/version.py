__version__ = "0.2.0"
# The release that last changed how an output is graded. Grades and noise runs from before it are not used.
GRADING_VERSION = "0.1.0"
