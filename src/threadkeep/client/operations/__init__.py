"""Each API call as a value. Nothing here performs I/O, so any client, synchronous or not, can execute it."""
