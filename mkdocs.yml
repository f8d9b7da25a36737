# `mkdocs build` writes the manual and the API reference to site/. A broken link fails the build.
site_name: glocal_jax
strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
exclude_docs: "*.py"

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options:
              warnings: false  # the docstrings give shapes, and leave types to the signatures
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            extensions: [docs/example_sections.py]
            filters: ["!^_", "^__call__$"]
            merge_init_into_class: true
            show_overloads: false
            show_root_toc_entry: false
            show_source: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight
  - toc: { permalink: true, slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } }

nav:
  - Home: index.md
  - Installing: installing.md
  - Use the layers:
      - Tutorial: tutorial.md
      - Layers: layers.md
      - Coming from jraph: coming-from-jraph.md
      - Your own attention: own-attention.md
      - Several devices: several-devices.md
      - Data sets: datasets.md
      - The training loop: training-loop.md
      - Sampling: sampling.md
      - GPU and TPU: accelerators.md
  - Run the papers' experiments:
      - Experiments: experiments.md
      - Corpora: corpora.md
  - Measure against PyG:
      - Benchmarks: benchmarks.md
      - Time to result: time-to-result.md
  - Extract keyphrases:
      - Command line: command-line.md
      - Python: python.md
      - Reading files: reading.md
      - Your own extractor: your-own-extractor.md
  - Reference:
      - glocal_jax: reference/glocal_jax.md
      - glocal_jax.graphs: reference/glocal_jax.graphs.md
      - glocal_jax.nn: reference/glocal_jax.nn.md
      - glocal_jax.nn.functional: reference/glocal_jax.nn.functional.md
      - glocal_jax.nn.linen: reference/glocal_jax.nn.linen.md
      - glocal_jax.training: reference/glocal_jax.training.md
      - Formats and limits: formats.md
      - Architecture: architecture.md
  - Results:
      - Model card: model-card.md
      - The Glocal paper: reproduction.md
      - The human attention paper: posts.md
