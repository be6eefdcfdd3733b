"""Other people's formats, turned into surveys."""
