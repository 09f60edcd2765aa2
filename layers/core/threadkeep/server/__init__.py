"""The code that the Lambda functions run. No client needs it."""
