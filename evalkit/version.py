__version__ = "0.3.0"
# The release that last changed how an output is graded. Grades and noise runs from before it are not used.
GRADING_VERSION = "0.3.0"
