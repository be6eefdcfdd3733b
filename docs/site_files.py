"""A hook of MkDocs, which gives the built manual the repository's own layout.

The pages link to the README, the examples and the source by relative paths, so that they work in a repository
browser. With those files at the same paths in the site, MkDocs can check every such link.
"""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "pyproject.toml",
    "docs/*.*",
    "examples/*.py",
    "examples/cpp/*.cc",
    "examples/*/*.toml",
    "examples/room/*.*",
    "deploy/*",
    "proto/**/*.proto",
    "benchmarks/**/*.py",
    "converters/**/*.py",
    "edge/**/*.py",
    "sdk/**/*.py",
]
"""The files that a page may link to."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """The theme's files, and the published ones in place of those that MkDocs found in `docs`."""
    theme_files = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted({path.relative_to(ROOT) for pattern in PUBLISHED for path in ROOT.glob(pattern)})
    published = [File(str(path), str(ROOT), config.site_dir, config.use_directory_urls) for path in paths]
    return Files([*theme_files, *published])
