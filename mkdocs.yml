site_name: simstudy
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {docstring_style: numpy, show_source: false, show_bases: false, show_root_heading: true, filters: ["!^_"], force_inspection: true}
markdown_extensions: [tables, fenced_code]
validation: {anchors: warn, unrecognized_links: warn, omitted_files: warn}
nav:
  - A first study: index.md
  - experiments.md
  - config.md
  - scenarios.md
  - quantifiers.md
  - intervals.md
  - multiclass.md
  - results.md
  - sharing.md
  - theory.md
  - clusters.md
  - figures.md
  - gallery.md
  - estimating.md
  - real-data.md
  - datasets.md
  - ms-against-cs.md
  - advice.md
  - lab.md
  - extending.md
  - other-methods.md
  - limits.md
  - benchmarks.md
  - api.md
  - architecture.md
