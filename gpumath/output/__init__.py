"""Tables, charts and pages in four formats. Nothing here knows what a GPU is."""
