"""`threadkeep bootstrap`: an operator key for a deployed stack, authorized by AWS credentials."""

import json
from typing import Annotated

import typer

from threadkeep.cli.extras import require_extra


def bootstrap(
    stack: Annotated[str, typer.Option(help="The CloudFormation stack's name.")],
    region: Annotated[str | None, typer.Option(help="Its Region, if not your default one.")] = None,
    profile: Annotated[str | None, typer.Option(help="An AWS profile.")] = None,
    user: Annotated[str, typer.Option(help="Who the audit trail says holds the key.")] = "operator",
    name: Annotated[str, typer.Option(help="A label for the key.")] = "first operator key",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Create the first operator key of a deployed stack, or replace a lost one."""
    with require_extra("aws"):
        import boto3
        from botocore.exceptions import BotoCoreError, ClientError

    try:
        session = boto3.Session(region_name=region, profile_name=profile)
        description = session.client("cloudformation").describe_stacks(StackName=stack)["Stacks"][0]
        outputs = {output["OutputKey"]: output["OutputValue"] for output in description.get("Outputs", [])}
        if not {"AdminFunctionName", "ApiUrl"} <= outputs.keys():
            raise SystemExit(
                f"{stack} is not a deployed Threadkeep stack (its status is {description['StackStatus']})."
            )
        # The function writes the key, so this also works for a domain that only its VPC can reach.
        response = session.client("lambda").invoke(
            FunctionName=outputs["AdminFunctionName"],
            Payload=json.dumps({"mint_operator_key": {"user": user, "name": name}}),
        )
        result = json.load(response["Payload"])
    except (BotoCoreError, ClientError) as error:
        raise SystemExit(f"Could not reach the stack {stack}: {error}") from None

    if "api_key" not in result:
        cause = result.get("errorMessage") or json.dumps(result)
        raise SystemExit(f"The admin function created no key: {cause}\nIts log group is /aws/lambda/{stack}-admin.")
    if as_json:
        print(json.dumps({"url": outputs["ApiUrl"], **result}, indent=2))
    else:
        print(f"Address       {outputs['ApiUrl']}")
        print(f"Operator key  {result['api_key']}")
        print(f"Its id is {result['id']}, and it expires at {result['expires_time']}. It is not shown again.")
