"""LaTeX papers, from a file, a folder or an archive."""
