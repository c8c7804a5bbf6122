"""Sphinx's settings for `make docs`. It builds from the top of the checkout, so links work as on GitHub."""

import re
import shutil
import sys
from pathlib import Path

import corewatt

sys.path.insert(0, str(Path(__file__).parent))
import generated

project = "corewatt"
release = corewatt.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/guide/*.md", "notebooks/*.ipynb"]
exclude_patterns = ["venv", "build", ".*"]

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
nb_execution_mode = "off"
# Docstrings put code in single backticks, as Markdown does.
default_role = "code"
autodoc_typehints = "none"
autodoc_class_signature = "separated"
highlight_language = "text"
# It would turn the dashes of `--force` into one.
smartquotes = False

html_theme = "furo"
html_title = f"corewatt {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False

#: The README's sections whose links make the site's menu.
_MENUS = ["Guide", "Notebooks", "Reference"]


def _menus(readme: str) -> str:
    menus = []
    for heading in _MENUS:
        section = readme.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
        pages = "\n".join(re.findall(r"\]\(([\w/-]+)\.(?:md|ipynb)\)", section))
        menus.append(f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{pages}\n```\n")
    return "".join(menus)


def _fill_in(app, name, source):
    source[0] = generated.filled_in(source[0])
    if name == root_doc:
        source[0] += _menus(source[0])


def _examples_as_code(app, kind, name, member, options, lines):
    """In a docstring, as in Markdown, an indented paragraph is code."""
    lines[:] = re.sub(r"^(\w.*\n\n)(?=    )", r"\1::\n\n", "\n".join(lines), flags=re.M).split("\n")


def _add_index(app, error):
    if not error:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    from pygments.lexers import PythonLexer, TextLexer

    app.add_lexer("csv", TextLexer)
    app.add_lexer("ipython", PythonLexer)
    app.connect("source-read", _fill_in)
    app.connect("autodoc-process-docstring", _examples_as_code, priority=400)
    app.connect("build-finished", _add_index)
