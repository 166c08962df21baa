"""Files: text and tables as people save them, BIDS names, and writing without loss."""
