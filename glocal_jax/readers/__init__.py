"""Files to documents: one table of formats, and one file for each. It knows no linguistics."""
