"""One module for each released format, never edited afterwards."""
