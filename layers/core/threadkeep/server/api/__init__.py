"""The HTTP layer: API Gateway events in, proxy responses out."""
