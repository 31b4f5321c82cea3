"""One self-contained HTML page that shows how files are cut. docs/viewer.md describes it."""
