"""Presents a stored run: Markdown, JUnit, HTML, charts and the page. Nothing here computes a verdict."""
