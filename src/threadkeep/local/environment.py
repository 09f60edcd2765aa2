"""The environment variables that Lambda and the template would give a function."""

import os

REGION = "us-east-1"


def build_function_environment(opensearch_url: str, ssm_url: str) -> dict[str, str]:
    """An omitted variable has the same default in the code as in the template."""
    return {
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
        "AWS_SESSION_TOKEN": "local",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL_SSM": ssm_url,
        "POWERTOOLS_SERVICE_NAME": "threadkeep",
        "POWERTOOLS_METRICS_NAMESPACE": "Threadkeep",
        "PYDANTIC_DISABLE_PLUGINS": "__all__",
        "THREADKEEP_OPENSEARCH_URL": opensearch_url,
        "THREADKEEP_SETTINGS_PATH": "/threadkeep/local",
    }
