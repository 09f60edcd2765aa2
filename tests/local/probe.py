"""A function that does what the X-Probe request header specifies, to test the gateway and the workers."""

import base64
import json
import os
import time
from pathlib import Path


def handler(event, context):
    headers = {name.lower(): value for name, value in event["headers"].items()}
    action, _, argument = headers.get("x-probe", "").partition(" ")
    match action:
        case "raise":
            raise RuntimeError("requested by X-Probe")
        case "exit":
            os._exit(1)
        case "hang":
            time.sleep(60)
        case "malformed":
            return "not a response"
        case "quotes":
            return {"statusCode": 200, "body": '"' * int(argument)}
        case "binary":
            body = base64.b64encode(b"\xff\x00").decode()
            return {"statusCode": 200, "headers": {"X-Name": "Žofie"}, "body": body, "isBase64Encoded": True}
        case "barrier":
            count, directory = argument.split(" ", 1)
            (Path(directory) / str(os.getpid())).touch()
            while len(list(Path(directory).iterdir())) < int(count):
                time.sleep(0.01)
    report = {"event": event, "pid": os.getpid(), "remaining": context.get_remaining_time_in_millis()}
    return {"statusCode": 200, "body": json.dumps(report)}
