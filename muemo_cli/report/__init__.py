"""Terminal views, figures and the HTML page."""
