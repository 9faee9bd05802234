"""Holds the requests in a stand-in's log to the types of the vendors' own SDKs: check_requests.py LOG...

Prints a line for each request that they refuse, and then how many they accept.
"""

import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import BaseModel, TypeAdapter, ValidationError

BODIES: dict[str, Any] = {
    "messages": MessageCreateParamsNonStreaming,
    "responses": ResponseCreateParamsNonStreaming,
    "completions": CompletionCreateParamsNonStreaming,
}


class GeminiBody(BaseModel):
    """Google's SDK has types for the parts of a request, but not for the whole."""

    systemInstruction: gemini.Content
    contents: list[gemini.Content]
    tools: list[gemini.Tool] | None = None
    generationConfig: gemini.GenerationConfig | None = None


@cache
def adapter(endpoint: str) -> TypeAdapter[Any]:
    return TypeAdapter(BODIES[endpoint])


def exhaust(value: object) -> None:
    """A field typed as an iterable is validated only as it is read."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value.values() if isinstance(value, Mapping) else value:
            exhaust(item)


def check(path: str, body: dict[str, Any]) -> None:
    endpoint = path.rsplit("/", 1)[-1]
    if endpoint.endswith(":generateContent"):
        GeminiBody.model_validate_json(json.dumps(body), extra="forbid")
        return
    if endpoint == "completions":
        # Compatible servers add this to their turns and want it back. OpenAI's own never has it.
        for message in body["messages"]:
            message.pop("reasoning_content", None)
    exhaust(adapter(endpoint).validate_python(body, extra="forbid"))


def main(logs: list[str]) -> None:
    accepted = 0
    for line in (line for log in logs for line in Path(log).read_bytes().splitlines()):
        request = json.loads(line)
        try:
            check(request["path"], request["body"])
            accepted += 1
        except ValidationError as error:
            print(f"refused {request['path']}: {str(error)[:2000]!r}")
    print(f"accepted {accepted}")


if __name__ == "__main__":
    main(sys.argv[1:])
