"""A recorded call that ran as a task, for a client that follows it and for one that expects a plain result."""

from meshtui.servers.errors import INTERNAL_ERROR
from meshtui.servers.protocol.versions import META, TASKS_EXTENSION
from meshtui.servers.recordings.matching import Matcher
from meshtui.servers.recordings.recording import Exchange
from meshtui.values import JsonObject, as_object, as_text

_PACES = ("pollInterval", "pollIntervalMs")
_POLL_MILLISECONDS = 10


def as_client_expects(exchange: Exchange, params: JsonObject, matcher: Matcher, *, is_modern: bool) -> Exchange:
    """`params` are the request's own. A task stays one only for a client that can follow it in the recorded form."""
    result = as_object(exchange.outcome.get("result"))
    if exchange.method == "tasks/get" and result:
        return _with_result(exchange, _without_pause(result))
    if exchange.method != "tools/call":
        return exchange
    if result.get("resultType") == "task":
        offers = as_object(as_object(params.get("_meta")).get(f"{META}clientCapabilities"))
        if is_modern and TASKS_EXTENSION in as_object(offers.get("extensions")):
            return _with_result(exchange, _without_pause(result))
        return _followed(exchange, result, matcher)
    if "content" not in result and (task := as_object(result.get("task"))):
        if not is_modern and isinstance(params.get("task"), dict):
            return _with_result(exchange, result | {"task": _without_pause(task)})
        return _followed(exchange, task, matcher)
    return exchange


def _with_result(exchange: Exchange, result: JsonObject) -> Exchange:
    return Exchange(exchange.method, exchange.params, {"result": result}, exchange.before, exchange.after)


def _without_pause(task: JsonObject) -> JsonObject:
    return task | {name: _POLL_MILLISECONDS for name in _PACES if name in task}


def _followed(call: Exchange, task: JsonObject, matcher: Matcher) -> Exchange:
    """The call and all the requests about its task, as one exchange."""
    about, steps = {"taskId": task.get("taskId")}, [call]
    questions: JsonObject = {}
    while (found := matcher.take("tasks/get", about)) is not None:
        task = as_object(found[0].outcome.get("result")) or task
        if found[1]:
            break
        steps.append(found[0])
        questions |= as_object(task.get("inputRequests"))
    if found := matcher.take("tasks/result", about):
        steps.append(found[0])
        outcome = found[0].outcome
        if task.get("status") == "failed" and "result" in outcome:
            outcome = {"result": as_object(outcome["result"]) | {"isError": True}}
    else:
        reason = f"The recorded task gave no result. Its last status is {as_text(task.get('status'))}."
        error = task.get("error") or {"code": INTERNAL_ERROR, "message": reason}
        outcome = {"result": task["result"]} if "result" in task else {"error": error}
    said = [item for step in steps for item in step.before if item.get("method") != "notifications/tasks/status"]
    said += [{**as_object(item), "asks": True} for item in questions.values()]
    return Exchange(call.method, call.params, outcome, said, [item for step in steps for item in step.after])
