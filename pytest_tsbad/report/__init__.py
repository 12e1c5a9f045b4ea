"""Results as a person reads them: in the terminal, in Markdown and as a page."""
