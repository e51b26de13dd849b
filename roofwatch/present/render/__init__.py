"""A document as Markdown, HTML or CSV."""
