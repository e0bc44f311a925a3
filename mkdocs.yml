site_name: tfrl
site_description: Reinforcement learning for TensorFlow 2 and Keras 3
use_directory_urls: false  # So that the site also opens from a folder.
hooks: [docs/site/hooks.py]
exclude_docs: |
  site/*.py
  __pycache__/
extra_css: [site/style.css]
watch: [README.md, CHANGELOG.md, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Web fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            group_by_category: false
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            line_length: 80

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Training from Python: training.md
      - Command line: command-line.md
      - Environments: environments.md
      - Defaults: defaults.md
      - Evaluating: evaluating.md
      - Tuning: tuning.md
      - Fine-tuning: fine-tuning.md
      - Tracking: tracking.md
      - Algorithms: algorithms.md
      - Memory, masks and privileged critics: partial-information.md
      - Hindsight replay: hindsight.md
      - Images and Atari: images.md
      - Learning from data: offline.md
      - Demonstrations: demonstrations.md
      - Plots and video: plots-and-video.md
      - Notebooks: notebooks.md
      - Checkpoints and resuming: resuming.md
      - Distributed training: distributed.md
      - Serving: serving.md
      - ONNX and LiteRT: deploying.md
      - Troubleshooting: questions.md
      - Porting: porting.md
      - Writing an agent: new-agent.md
  - Reference:
      - Agent methods: reference/agent.md
      - Agents and settings: reference/settings.md
      - Functions and classes: reference/tfrl.md
      - Callbacks: reference/callbacks.md
      - Hooks for new agents: reference/hooks.md
      - Commands: reference/commands.md
  - Benchmarks:
      - Results: results.md
      - Performance: performance.md
      - Trained policies: savedmodels.md
  - Project:
      - Examples: examples.md
      - Changelog: changelog.md
      - Code map: code.md
not_in_nav: /examples/*
