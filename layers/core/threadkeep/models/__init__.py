"""The API's requests and responses. The client shares them, so they import nothing else from the layer."""
