"""The steps of `read_words`: a reader for each format, then the checks that every format shares."""
