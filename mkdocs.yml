# `make docs` builds the manual into build/manual. A broken link or anchor fails the build.
site_name: beamvis
site_dir: build/manual
use_directory_urls: false # The pages then open from a folder, with no server.
strict: true
hooks: [docs/site_files.py]
extra_css: [docs/manual.css]

theme:
  name: readthedocs
  highlightjs: false # It would be fetched from the network.

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - mkdocs-click
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

# There is no search plugin, since it does not work from a folder.
plugins:
  - mkdocstrings:
      handlers:
        python:
          paths: [sdk, edge]
          options:
            filters: ["!^_", "!^model_config$"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

nav:
  - README.md
  - Guides:
      - docs/try.md
      - docs/site.md
      - docs/sdk.md
      - docs/radios.md
      - docs/own-radio.md
      - docs/phaser.md
      - docs/daemon.md
      - docs/blockage.md
      - docs/handover.md
      - docs/boards.md
      - docs/containers.md
      - docs/paper.md
  - Reference:
      - docs/api.md
      - docs/commands.md
      - docs/settings.md
      - docs/cameras.md
      - docs/live-view.md
      - docs/report.md
      - docs/labelling.md
      - docs/formats.md
      - docs/bundle.md
      - docs/figures.md
      - docs/limits.md
      - CHANGELOG.md
  - Design:
      - docs/architecture.md
      - docs/tracker.md
      - docs/leases.md
      - docs/development.md
