"""The baseline as a Lambda function, for the cold start: each library used in its usual way."""

import os
from typing import Any

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.event_handler import APIGatewayRestResolver
from pydantic import BaseModel

from .design import PlainStore

logger = Logger()
app = APIGatewayRestResolver(enable_validation=True)
ssm = boto3.client("ssm")
store = PlainStore()


class Message(BaseModel):
    input: str


@app.post("/_plugins/_memory/conversations/<conversation_id>/messages")
def append_message(conversation_id: str, message: Message) -> dict[str, str]:
    ssm.get_parameters(Names=[f"{os.environ['THREADKEEP_SETTINGS_PATH']}/cluster/redact_profile"])
    return {"interaction_id": store.append_message(conversation_id, message.input)}


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    return app.resolve(event, context)
