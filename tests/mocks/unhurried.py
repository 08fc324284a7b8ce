"""A stdio server whose calls take several steps: tasks, questions and retries. Its one argument is JSON options.

Options: `modern` (speak 2026-07-28 only), `journal` (a file that gets every message received), `ttl` (the tool list's
`ttlMs`), `tools_file` (the names of more tools, read again for each list; "broken" makes the list fail).

`job` runs as a task, and goes through its `steps`, one for each poll. The last repeats for ever.
"""

import itertools
import json
import os
import queue
import sys
import threading
import time

OPTIONS = json.loads(sys.argv[1])
MODERN = OPTIONS.get("modern", False)
META = "io.modelcontextprotocol/"
FORM = {"type": "object", "properties": {"dish": {"type": "string"}, "size": {"type": "string", "default": "small"}}}
PRINTING, NUMBERS = threading.Lock(), itertools.count(1)
TASKS, REPLIES, DECLARED = {}, {}, {}


class RefusalError(Exception):
    pass


def send(**message):
    with PRINTING:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def tools():
    reads = ["ask", "declared", "reply", "retry", "slow"]
    if "tools_file" in OPTIONS:
        with open(OPTIONS["tools_file"]) as file:
            reads += file.read().split()
    if "broken" in reads:
        raise RefusalError("The list is broken")
    listed = [{"name": name, "annotations": {"readOnlyHint": True}} for name in reads]
    listed += [{"name": "job", "execution": {"taskSupport": "required"}}, {"name": "order"}]
    return [tool | {"inputSchema": {"type": "object"}} for tool in listed]


def question(arguments):
    return arguments.get("question") or {"message": arguments.get("message", "What now?"), "requestedSchema": FORM}


def elicit(params):
    number = f"q{next(NUMBERS)}"
    REPLIES[number] = queue.Queue()
    send(id=number, method="elicitation/create", params=params)
    return REPLIES[number].get().get("result")


def call(params):
    name, arguments = params["name"], params.get("arguments", {})
    time.sleep(arguments.get("seconds", 0))
    if name == "job":
        if not MODERN and "task" not in params:
            raise RefusalError("It must run as a task")
        task_id = f"t{next(NUMBERS)}"
        TASKS[task_id] = {**arguments, "token": params["_meta"]["progressToken"], "ended": threading.Event()}
        handle = status(task_id, "working")
        return handle | {"resultType": "task"} if MODERN else {"task": handle}
    if name in ("ask", "order"):
        if not MODERN:
            return text(elicit(question(arguments)))
        if "inputResponses" in params:
            return text(params["inputResponses"]["q"])
        request = {"method": "elicitation/create", "params": question(arguments)}
        return {"resultType": "input_required", "inputRequests": {"q": request}}
    if name == "retry" and (done := int(params.get("requestState", 0))) < arguments["times"]:
        return {"resultType": "input_required", "requestState": str(done + 1)}
    if name == "declared":
        return text(params["_meta"][f"{META}clientCapabilities"] if MODERN else DECLARED)
    return arguments["result"] if name == "reply" else text("done")


def status(task_id, step):
    state, _, message = step.partition(": ")
    pace = TASKS[task_id].get("pace", 10)
    times = {"createdAt": "2026-01-01T00:00:00Z", "lastUpdatedAt": "2026-01-01T00:00:00Z"}
    own = {"ttlMs": None, "pollIntervalMs": pace} if MODERN else {"ttl": None, "pollInterval": pace}
    return {"taskId": task_id, "status": state, **({"statusMessage": message} if message else {}), **times, **own}


def poll(task_id):
    task = TASKS[task_id]
    step = task["steps"].pop(0) if len(task["steps"]) > 1 else task["steps"][0]
    if step == "exit":
        os._exit(3)
    if step == "forget":
        raise RefusalError("No such task")
    if step == "half":
        send(method="notifications/progress", params={"progressToken": task["token"], "progress": 1, "total": 2})
        log = {"method": "notifications/message", "params": {"level": "info", "data": task.get("log", "")}}
        # It comes between two polls.
        threading.Timer(0.05, send, kwargs=log).start()
        step = "working"
    if step == "ask":
        step = "completed" if "answer" in task else "input_required"
    fields = task["last"] = status(task_id, step)
    if fields["status"] in ("completed", "failed"):
        task["ended"].set()
    extra = {
        "input_required": {"inputRequests": {"q": {"method": "elicitation/create", "params": question(task)}}},
        "completed": {"result": text(task.get("answer", "finished"))},
        "failed": {"error": {"code": -32603, "message": "The oven broke"}},
    }
    return fields | (extra.get(fields["status"], {}) if MODERN else {})


def task_result(task_id):
    task = TASKS[task_id]
    if task["last"]["status"] == "input_required":
        task["answer"] = elicit(question(task) | {"_meta": {f"{META}related-task": {"taskId": task_id}}})
    task["ended"].wait()
    if task["last"]["status"] == "failed":
        raise RefusalError("The oven broke")
    return text(task.get("answer", "finished"))


def result_of(method, params):
    match method:
        case "server/discover" if MODERN:
            return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        case "initialize" if not MODERN:
            DECLARED.update(params["capabilities"])
            capabilities = {"tools": {}, "tasks": {"cancel": {}, "requests": {"tools": {"call": {}}}}}
            info = {"name": "unhurried", "version": "1"}
            return {"protocolVersion": params["protocolVersion"], "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            return {"tools": tools()} | ({"ttlMs": OPTIONS["ttl"]} if "ttl" in OPTIONS else {})
        case "tools/call":
            return call(params)
        case "tasks/get":
            return poll(params["taskId"])
        case "tasks/result" if not MODERN:
            return task_result(params["taskId"])
        case "tasks/update" if MODERN:
            TASKS[params["taskId"]]["answer"] = params["inputResponses"]["q"]
            return {}
        case "tasks/cancel":
            return {} if MODERN else status(params["taskId"], "cancelled")
    raise RefusalError("Method not found")


def answer(request):
    try:
        result = result_of(request["method"], request.get("params", {}))
        send(id=request["id"], result={"resultType": "complete", **result} if MODERN else result)
    except RefusalError as refusal:
        send(id=request["id"], error={"code": -32603, "message": str(refusal)})


for line in sys.stdin:
    message = json.loads(line)
    with open(OPTIONS["journal"], "a") as journal:
        journal.write(line)
    if "method" not in message:
        REPLIES.get(message["id"], queue.Queue()).put(message)
    elif "id" in message:
        threading.Thread(target=answer, args=(message,), daemon=True).start()
