"""The use cases. A service takes an `Application` or a `RequestContext`, and never calls OpenSearch itself."""
