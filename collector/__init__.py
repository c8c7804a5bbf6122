"""Everything up to a finished recording: sources, parsers, loads, plans and the store."""
