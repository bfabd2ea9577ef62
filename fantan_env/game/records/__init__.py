"""Games as text: writing a record, and reading one as a person may have typed it."""
