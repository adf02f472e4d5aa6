"""One run, or two side by side, as a self-contained HTML file. See docs/report.md."""
