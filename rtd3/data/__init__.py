"""Controllers, recorded episodes and Minari datasets."""
