"""Stands in for bub, which is not on npm. It takes bub's arguments and writes a tape in the form that bub's source does."""
import argparse, datetime, hashlib, json, os, pathlib, sys

parser = argparse.ArgumentParser()
parser.add_argument("--workspace")
run = parser.add_subparsers().add_parser("run")
run.add_argument("--session-id")
run.add_argument("message")
args = parser.parse_args()

short = lambda text: hashlib.md5(text.encode()).hexdigest()[:16]
tape = pathlib.Path(os.environ["BUB_HOME"], "tapes", f"{short(args.workspace)}__{short(args.session_id)}.jsonl")
tape.parent.mkdir(parents=True, exist_ok=True)
tape.touch()


def add(kind, **payload):
    entry = {"id": len(tape.read_text().splitlines()) + 1, "kind": kind, "payload": payload, "meta": {}}
    with tape.open("a") as file:
        print(json.dumps({**entry, "date": datetime.datetime.now().isoformat()}), file=file)


def step(status):
    usage = {"prompt_tokens": 1100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 1000}}
    add("event", name="run", data={"status": "ok", "usage": usage, "model": os.environ["BUB_MODEL"]})
    add("event", name="loop.step", data={"status": status})


def call(id, name, /, **arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


add("anchor", name="session/start")
if args.message == "refuse":
    add("event", name="loop.step", data={"status": "error", "error": "Error code: 401 - bad key"})
    sys.exit(1)
add("message", role="user", content=args.message)
add("tool_call", calls=[call("a", "skill", name="arithmetic"), call("b", "bash", cmd="exit 3")])
add("tool_result", results=["Location: …", {"kind": "tool", "message": "Tool 'bash' execution failed."}])
step("continue")
import bub_plugin
add("message", role="assistant", content=f"{args.message} {bub_plugin.NAME} {os.environ['BUB_API_KEY'][-4:]}")
step("ok")
