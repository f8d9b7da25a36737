"""What the commands print: text, CSV, JSON and HTML."""
