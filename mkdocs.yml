site_name: evalkit
strict: true
# So that the pages also open straight from the disk.
use_directory_urls: false
hooks: [docs/site_hooks.py]
exclude_docs: |
  *.py
  *.pyc
  *.yaml
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  # The default fonts would come from Google.
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
extra_css: [site.css]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - concepts.md
  - Guides:
      - guides/cases.md
      - guides/systems.md
      - guides/judges.md
      - guides/gates.md
      - guides/other-tools.md
      - guides/iterate.md
      - guides/explain.md
      - guides/notebooks.md
      - guides/review.md
      - guides/ci.md
      - guides/privacy.md
      - guides/rollout.md
      - guides/examples.md
  - Reference:
      - Contents: reference/index.md
      - reference/commands.md
      - reference/parameters.md
      - reference/cases.md
      - reference/checks.md
      - reference/metrics.md
      - reference/gates.md
      - reference/health.md
      - reference/systems.md
      - reference/baseline.md
      - reference/ci.md
      - reference/explaining.md
      - reference/review.md
      - reference/rollout.md
      - reference/privacy.md
      - reference/files.md
      - reference/results.md
      - reference/method.md
      - reference/python.md
      - reference/plots-and-stats.md
      - reference/notebooks.md
  - About:
      - measurements.md
      - comparison.md
      - CONTRIBUTING.md
      - CHANGELOG.md
