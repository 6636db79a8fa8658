title: How much data does recalibration need?
author: the recal project
copyright: "2026"
only_build_toc_files: true

execute:
  execute_notebooks: inline # the only mode in which {eval} can put a live number in prose
  raise_on_error: true # otherwise a failed cell exits 0
  timeout: 1800 # per cell, with room for a reader's slow learner
  eval_regex: ".+" # expressions, not only names

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath, linkify, substitution]

bibtex_bibfiles: [references.bib]

html:
  # `make pdf` fills the empty span with links.
  extra_footer: >-
    <p>Written by AI language models, and not peer reviewed. The question and the first experiment
    are Karanvir Singh's. <span class="pdf-links"></span></p>

launch_buttons:
  notebook_interface: jupyterlab
  binderhub_url: ""

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc]
  local_extensions:
    live_paper: book/_ext
    live_thresholds: book/_ext
    downloads: book/_ext
    equation_numbers: book/_ext
    exhibit_numbers: book/_ext
    folded_code: book/_ext
    less_overhead: book/_ext
    live_alt_text: book/_ext
    reference_list: book/_ext
    search_terms: book/_ext
    section_numbers: book/_ext
    short_hints: book/_ext
    side_by_side: book/_ext
    page_freshness: book/_ext/freshness
  recursive_update: true
  config:
    autodoc_member_order: bysource
    myst_heading_anchors: 3 # so that the manual's links also work in the plain files
    autodoc_typehints_format: short
    autodoc_preserve_defaults: true # a default reads as its name, not as a long repr
    python_use_unqualified_type_names: true
    bibtex_reference_style: author_year
    bibtex_default_style: surname_first
    nb_render_markdown_format: myst # lets a cell emit a numbered table
    nb_mime_priority_overrides: # an exhibit's MyST form beats the HTML that JupyterLab shows
      - [html, text/markdown, 0]
    copybutton_selector: "div:not(.output) > div.highlight > pre" # output is not for typing
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    numfig_format:
      figure: Figure %s
      table: Table %s
      section: Section %s
    html_context:
      default_mode: auto # left unset, the theme logs an error on every page
    html_theme_options:
      navbar_persistent: [] # otherwise there are two search bars, and the phone menu is dead
