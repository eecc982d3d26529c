site_name: cfsolve
docs_dir: ../docs
site_dir: ../build/site
strict: true
use_directory_urls: false  # so that the site also opens from a folder
hooks: [site_pages.py]
theme: {name: readthedocs, highlightjs: false}
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [..]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_", "!^(encode|written)$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - tutorial.md
  - Topics:
      - spec.md
      - questions.md
      - reasons.md
      - audits.md
      - retraining.md
      - certificates.md
      - models.md
      - black-boxes.md
      - lime.md
      - serving.md
  - Reference:
      - command-line.md
      - api.md
      - migrating.md
      - benchmarks.md
      - CHANGELOG.md
  - Internals:
      - formulation.md
      - architecture.md
