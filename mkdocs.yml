site_name: celltally
site_description: Cell type fractions in bulk RNA-seq, from a labelled single-cell reference
site_dir: build/site
strict: true
use_directory_urls: false # so that the site also opens from a folder
hooks: [scripts/mkdocs_hooks.py] # adds the README, the navigation and the API's entries
watch: [README.md, python]
not_in_nav: /python/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # web fonts would be fetched from a third party
  features: [content.code.copy, navigation.footer]
extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
