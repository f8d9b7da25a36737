"""Web pages, Markdown and articles in XML."""
