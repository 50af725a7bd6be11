"""MkDocs hooks that add the pages at the top of the repository to the site."""

from pathlib import Path

from mkdocs.structure.files import File

TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "CHANGELOG.md": "CHANGELOG.md"}


def on_files(files, config):
    for name, address in TOP_PAGES.items():
        text = (Path(config.docs_dir).parent / name).read_text(encoding="utf-8")
        files.append(File.generated(config, address, content=text.replace("](docs/", "](")))
    return files


def on_page_markdown(markdown, **_):
    return markdown.replace("](../README.md", "](index.md")
