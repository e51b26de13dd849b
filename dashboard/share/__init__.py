"""Reports, Markdown and exports."""
