site_name: simstudy
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions: [tables, fenced_code]
validation: {anchors: warn, unrecognized_links: warn, omitted_files: warn}
nav:
  - index.md
  - Tutorials: [tutorials/simulation.md, tutorials/benchmark.md, tutorials/method.md]
  - Guides: [guides/estimating.md, guides/studies.md, guides/extending.md, guides/clusters.md, guides/sharing.md]
  - Reference:
      - reference/config.md
      - reference/commands.md
      - reference/quantifiers.md
      - reference/measures.md
      - reference/figures.md
      - reference/format.md
      - reference/limits.md
      - reference/api.md
  - Explanation: [theory.md, intervals.md, architecture.md]
  - Evidence: [validation.md, speed.md, gallery.md]
