"""Each model API's event stream for one reply: `text`, or else `calls`, a list of `Tool`."""

import json
import uuid

OUTPUT_TOKENS = 5


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def chat_completions(text, calls, tokens):
    delta = {"role": "assistant", "content": text}
    if calls:
        delta["tool_calls"] = [
            {
                "index": index,
                "id": new_id("call"),
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.args)},
            }
            for index, call in enumerate(calls)
        ]
    chunk = {"id": new_id("chat"), "object": "chat.completion.chunk", "created": 1, "model": "m"}
    yield {**chunk, "choices": [{"index": 0, "delta": delta}]}
    yield {
        **chunk,
        "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {
            "prompt_tokens": tokens,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": tokens + OUTPUT_TOKENS,
        },
    }
    yield "[DONE]"


def responses(text, calls, tokens):
    response = {"id": new_id("resp")}
    content = [{"type": "output_text", "text": text}]
    message = {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    yield {"type": "response.created", "response": response}
    output = [response_call(call) for call in calls] or [message]
    for item in output:
        yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": tokens,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": tokens + OUTPUT_TOKENS,
    }
    yield {"type": "response.completed", "response": {**response, "output": output, "usage": usage}}


def response_call(call):
    item = {"call_id": new_id("call"), "name": call.name, "namespace": call.namespace}
    if isinstance(call.args, str):
        return {**item, "type": "custom_tool_call", "input": call.args}
    return {**item, "type": "function_call", "arguments": json.dumps(call.args)}


def messages(text, calls, tokens):
    usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": "m"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    blocks = [
        (
            {"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(call.args)},
        )
        for call in calls
    ] or [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def gemini(text, calls, tokens):
    parts = [{"functionCall": {"name": call.name, "args": call.args}} for call in calls]
    content = {"role": "model", "parts": parts or [{"text": text}]}
    yield {
        "candidates": [{"index": 0, "content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": tokens,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": tokens + OUTPUT_TOKENS,
        },
    }


def event_stream(events):
    return "".join(
        (f"event: {event['type']}\n" if "type" in event else "")
        + f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n"
        for event in events
    )


# By the end of the request's path.
FORMATS = {
    "/chat/completions": chat_completions,
    "/responses": responses,
    "/messages": messages,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
}
