"""Results as a person reads them: in the terminal, in Markdown and as a page."""

OUTPUTS = {"json": "the results file", "html": "an HTML page", "markdown": "a Markdown summary"}
