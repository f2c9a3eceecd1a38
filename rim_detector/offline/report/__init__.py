"""Self-contained HTML pages: no script, no outside file, and a size that no input can blow up."""
