"""Everything that a deployment has stored, as JSON that can be loaded under another prefix."""

import json
from contextlib import contextmanager
from dataclasses import replace

import boto3
import httpx

from tests.support.api import assert_success
from tests.support.proxy import Proxy

_GENERATED_SETTINGS = ("creation_date", "provided_name", "uuid", "version", "replication")


def _connect(variables):
    return httpx.Client(base_url=variables["THREADKEEP_OPENSEARCH_URL"], timeout=60, trust_env=False)


def take_dump(variables):
    prefix, path = variables["THREADKEEP_INDEX_PREFIX"], variables["THREADKEEP_SETTINGS_PATH"]
    indices = {}
    with _connect(variables) as opensearch:
        for name, index in sorted(assert_success(opensearch.get(f"/{prefix}-*?expand_wildcards=all")).items()):
            assert_success(opensearch.post(f"/{name}/_refresh"))
            hits = assert_success(
                opensearch.post(f"/{name}/_search", json={"size": 1000, "version": True, "sort": ["key"]})
            )["hits"]
            settings = index["settings"]["index"]
            indices[name.removeprefix(prefix)] = {
                "settings": {key: value for key, value in settings.items() if key not in _GENERATED_SETTINGS},
                "mappings": index["mappings"],
                "aliases": {alias.removeprefix(prefix): options for alias, options in index["aliases"].items()},
                "documents": [[hit["_id"], hit["_version"], hit["_source"]] for hit in hits["hits"]],
            }
    parameters = boto3.client("ssm").get_parameters_by_path(Path=path, Recursive=True)["Parameters"]
    return {
        "indices": indices,
        "parameters": {parameter["Name"].removeprefix(path): parameter["Value"] for parameter in parameters},
    }


def load_dump(dump, variables):
    prefix, path = variables["THREADKEEP_INDEX_PREFIX"], variables["THREADKEEP_SETTINGS_PATH"]
    with _connect(variables) as opensearch:
        for suffix, index in dump["indices"].items():
            aliases = {prefix + alias: options for alias, options in index["aliases"].items()}
            definition = {"settings": index["settings"], "mappings": index["mappings"], "aliases": aliases}
            assert_success(opensearch.put(f"/{prefix}{suffix}", json=definition))
            lines = [
                json.dumps(line) + "\n"
                for key, version, source in index["documents"]
                for line in ({"index": {"_id": key, "version": version, "version_type": "external"}}, source)
            ]
            headers = {"content-type": "application/x-ndjson"}
            assert not assert_success(
                opensearch.post(f"/{prefix}{suffix}/_bulk", content="".join(lines), headers=headers)
            )["errors"]
    ssm = boto3.client("ssm")
    for name, value in dump["parameters"].items():
        ssm.put_parameter(Name=path + name, Value=value, Type="String")


@contextmanager
def serve_migration_source(source_indices, variables):
    """Loads a dump's ML Commons indices under this prefix, and yields a URL that serves them as they were dumped.

    A migration checkpoint is valid only for the original index names and UUIDs, so a proxy translates both.
    """
    names = {name: f"{variables['THREADKEEP_INDEX_PREFIX']}source-{n}" for n, name in enumerate(source_indices)}
    originals = {}
    with _connect(variables) as opensearch:
        for original, name in names.items():
            index = source_indices[original]
            definition = {"settings": {"number_of_replicas": 0, "hidden": True}, "mappings": index["mappings"]}
            assert_success(opensearch.put(f"/{name}", json=definition))
            for key, source in index["documents"]:
                opensearch.put(f"/{name}/_doc/{key}", json=source).raise_for_status()
            assert_success(opensearch.post(f"/{name}/_refresh"))
            uuid = assert_success(opensearch.get(f"/{name}"))[name]["settings"]["index"]["uuid"]
            originals |= {name: original, uuid: index["uuid"]}

    def translate(text, replacements):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    def forward_translated(call):
        response = replace(call, target=translate(call.target, names)).forward()
        return replace(response, body=translate(response.body.decode(), originals).encode())

    with Proxy(variables["THREADKEEP_OPENSEARCH_URL"], forward_translated) as proxy:
        yield proxy.url
