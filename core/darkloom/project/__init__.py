"""The project store: a folder whose database is the truth about pictures and labels."""
