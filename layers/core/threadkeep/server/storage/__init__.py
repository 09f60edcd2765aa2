"""The indices, the write protocol and the repositories. No other package reads or writes the store."""
