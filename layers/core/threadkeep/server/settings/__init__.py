"""Settings, kept in SSM Parameter Store."""
