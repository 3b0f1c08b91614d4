"""A worker without metagate.worker, which does not fork. Its argument amends the greeting."""

import json
import os
import sys

GREETING = {
    "protocol": 2,
    "subject": "toy",
    "sides": [
        {"name": "guess", "role": "meta", "default": True},
        {"name": "run", "role": "real", "default": True},
    ],
    "ufuncs": [{"name": "add"}],
    **json.loads(sys.argv[1]),
}
CONV = {"name": "Conv", "parameters": [{"name": "X", "type": "tensor", "required": True}]}
REPLIES = {"open": {}, "run": {}, "names": {"names": ["Conv"]}, "schemas": {"schemas": [CONV]}}


def outcome(real, op, tensors):
    """The real side dies on a size of 13, and is column-major. The meta side errs on Conv."""
    if real and any(sizes == [13] for _, sizes, *_ in tensors):
        os._exit(7)
    if op == "Conv":
        return "f32[1]" if real else "f64[1]"
    if any(offset for _, _, _, offset, *_ in tensors):
        return "crashed: an offset"
    return "f32[2,3]{1,2}" if real else "f32[2,3]"


read_fd, write_fd = map(int, os.environ["METAGATE_FDS"].split(","))
with open(read_fd) as requests, open(write_fd, "w", buffering=1) as replies:
    print(json.dumps({k: v for k, v in GREETING.items() if v is not None}), file=replies)
    for request in map(json.loads, requests):
        for form, *indices in request.get("cases", []):
            values = [request["values"][index] for index in indices]
            tensors = [v["tensor"] for v in values if isinstance(v, dict) and "tensor" in v]
            real = request["side"] in ("run", "cpu")
            print(outcome(real, request["forms"][form][0], tensors), file=replies)
        print(json.dumps(REPLIES[request["request"]]), file=replies)
