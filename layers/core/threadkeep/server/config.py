"""The deployment's parameters, as the template passes them in the environment."""

import os
from typing import NamedTuple, Self

_DNS_SUFFIX_BY_REGION_PREFIX = {
    "cn": "amazonaws.com.cn",
    "eusc-de": "amazonaws.eu",
    "eu-isoe": "cloud.adc-e.uk",
    "us-iso": "c2s.ic.gov",
    "us-isob": "sc2s.sgov.gov",
    "us-isof": "csp.hci.ic.gov",
}


def get_environment_variable(name: str, default: str = "") -> str:
    """Read THREADKEEP_`name`. CloudFormation passes an omitted parameter as an empty string."""
    return os.environ.get(f"THREADKEEP_{name}") or default


def get_service_url(service: str) -> str:
    """The endpoint of an AWS service in the function's Region. Asking botocore would double the cold start."""
    region = os.environ["AWS_REGION"]
    dns_suffix = _DNS_SUFFIX_BY_REGION_PREFIX.get(region.rsplit("-", 2)[0], "amazonaws.com")
    return os.environ.get(f"AWS_ENDPOINT_URL_{service.upper()}") or f"https://{service}.{region}.{dns_suffix}"


class Config(NamedTuple):
    opensearch_url: str
    index_prefix: str
    settings_path: str
    ssm_url: str
    cache_seconds: float
    default_profile: str
    deferrals_per_minute: int

    @classmethod
    def from_environment(cls) -> Self:
        return cls(
            opensearch_url=os.environ["THREADKEEP_OPENSEARCH_URL"],
            index_prefix=get_environment_variable("INDEX_PREFIX", ".plugins-memory"),
            settings_path=get_environment_variable("SETTINGS_PATH", "/threadkeep"),
            ssm_url=get_service_url("ssm"),
            cache_seconds=float(get_environment_variable("CACHE_SECONDS", "10")),
            default_profile=get_environment_variable("REDACT_PROFILE", "none"),
            deferrals_per_minute=int(get_environment_variable("DEFERRALS_PER_MINUTE", "16")),
        )
