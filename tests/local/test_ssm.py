import boto3
import pytest

from threadkeep.local.ssm import serve_ssm


def test_the_file_follows_accepted_changes_only_and_is_loaded_again(environment, tmp_path):
    state_path = tmp_path / "ssm.json"
    with serve_ssm(state_path) as url:
        ssm = boto3.client("ssm", endpoint_url=url)
        for name in ("/saved/a", "/saved/b", "/saved/c"):
            ssm.put_parameter(Name=name, Value="first", Type="SecureString")
        ssm.put_parameter(Name="/saved/a", Value="deuxième", Overwrite=True)
        with pytest.raises(ssm.exceptions.ParameterAlreadyExists):
            ssm.put_parameter(Name="/saved/a", Value="rejected", Type="String")
        ssm.delete_parameter(Name="/saved/b")
        ssm.delete_parameters(Names=["/saved/c"])

    # moto's own memory outlives the server, so only new names prove that the file was read.
    state_path.write_text(state_path.read_text().replace("/saved/", "/loaded/"))
    with serve_ssm(state_path) as url:
        found = boto3.client("ssm", endpoint_url=url).get_parameters_by_path(Path="/loaded", WithDecryption=True)
    assert [(p["Name"], p["Type"], p["Value"]) for p in found["Parameters"]] == [
        ("/loaded/a", "SecureString", "deuxième")
    ]
