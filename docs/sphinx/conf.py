"""Sphinx's settings. `build.py` runs Sphinx with them, on a copy of the manual."""

import testbench

project = "Numerics testbench"
release = testbench.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "formulas",
    "generated",
]

# Markdown is read as GitHub reads it.
myst_enable_extensions = ["alert", "dollarmath", "html_image", "strikethrough", "tasklist"]
myst_heading_anchors = 6
myst_dmath_allow_space = False
myst_dmath_double_inline = True
myst_fence_as_directive = ["math"]
highlight_language = "text"
smartquotes = False  # It would turn the two hyphens of an option into a dash.

default_role = "literal"
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_preserve_defaults = True
autodoc_member_order = "bysource"
# With these two settings, several names can share one description.
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
python_maximum_signature_line_length = 80
toc_object_entries = False

html_theme = "furo"
html_title = f"{project} {release}"
html_math_renderer = "mathml"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # Summaries are fetched, which a browser refuses for a file.
