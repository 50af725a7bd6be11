# For conda users, from a checkout: conda env create -f environment.yml && conda activate evalkit
name: evalkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - aiohttp>=3.10
  - anywidget>=0.9
  - python-duckdb>=1.1
  - filelock>=3.13
  - fsspec>=2024.6
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jmespath>=1.0
  - jsonschema>=4.20
  - jupyterlab>=4.2
  - mistune>=3.0
  - msgspec>=0.19
  - nbclient>=0.10
  - nbformat>=5.9
  - numpy>=2.0
  - openpyxl>=3.1
  - pandas>=2.2
  - papermill>=2.6
  - plotly>=6.0
  - prometheus_client>=0.20
  - pyarrow>=17
  - pyyaml>=6.0
  - rapidfuzz>=3.9
  - regex>=2024.4
  - sacrebleu>=2.4
  - scipy>=1.13
  - tqdm>=4.66
  - traitlets>=5.9
  - voila>=0.5
  - pip
  - pip:
      - --editable .
