"""A stand-in for `vllm serve` of GLM-5.2: it logs what vLLM logs, has a worker, and answers the profile's checks.

    python vllm_server.py [serve] MODEL --host ADDRESS --port N --served-model-name NAME ...

STANDIN_FAULT, in its environment, names ways to misbehave, separated by commas:

    crash        die while loading, as an A100 does without the backend
    never-ready  load for ever
    no-proof     leave the backend's line out of the log
    wrong        think of the right product, and answer another
    forgetful    see only the last 2,048 tokens
    no-tools     write a tool call as text
    long-winded  think for more than 2,048 tokens
    endless      think for ever, unless thinking is off
    deaf         ignore SIGTERM
    die-on-chat  die on the first prompt

SIGUSR1 makes it exit 0 and leave its worker behind, as a dead engine does.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = set(os.environ.get("STANDIN_FAULT", "").split(","))


def tokens(text):
    return re.findall(r"\w+|[^\w\s]", text)


def reply(request):
    prompt = request["messages"][-1]["content"]
    thinks = request.get("chat_template_kwargs", {}).get("enable_thinking", True)
    needed = float("inf") if "endless" in FAULTS else 3000 if "long-winded" in FAULTS else 20
    if thinks and request.get("max_tokens", 4096) < needed:
        return {"finish_reason": "length", "message": {"content": None, "reasoning": "Let me think"}}
    message = {"content": "Hello!", "reasoning": "Easy."}
    if product := re.search(r"(\d+) times (\d+)", prompt):
        right = int(product[1]) * int(product[2])
        message = {"content": f"It is **{right + ('wrong' in FAULTS)}**.", "reasoning": f"That makes {right}."}
    elif "vault" in prompt:
        seen = " ".join(tokens(prompt)[-2048:]) if "forgetful" in FAULTS else prompt
        message["content"] = ", ".join(f"{int(code):,}" for code in re.findall(r"vault is (\d+)", seen))
    elif request.get("tools"):
        call = {"name": request["tools"][0]["function"]["name"], "arguments": json.dumps({"city": tokens(prompt)[-2]})}
        if "no-tools" not in FAULTS:
            return {"finish_reason": "tool_calls", "message": {"content": None, "tool_calls": [{"function": call}]}}
        message["content"] = f"<tool_call>{call}</tool_call>"
    return {"finish_reason": "stop", "message": message}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        options = self.server.options
        model = {"id": options.served_model_name[0], "max_model_len": options.max_model_len}
        self.send({"data": [model]} if self.path == "/v1/models" else None)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        count = len(tokens(request["messages"][-1]["content"]))
        if self.path == "/tokenize":
            self.send({"count": count})
        elif "die-on-chat" in FAULTS:
            print("ERROR torch.AcceleratorError: CUDA error: an illegal memory access was encountered", flush=True)
            os._exit(0)
        elif count + request.get("max_tokens", 1) > self.server.options.max_model_len:
            self.send({"error": "past the maximum context length"}, 400)
        else:
            self.send({"choices": [reply(request)]})

    def send(self, content, status=200):
        key = os.environ.get("VLLM_API_KEY")
        if key and self.path.startswith("/v1") and self.headers["Authorization"] != f"Bearer {key}":
            content, status = {"error": "Unauthorized"}, 401
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode() if content else b"")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def main(arguments):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--host")
    parser.add_argument("--port", type=int)
    parser.add_argument("--served-model-name", nargs="+")
    parser.add_argument("--max-model-len", type=int, default=32768)
    options, _ = parser.parse_known_args(arguments)
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
    if "deaf" in FAULTS:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    worker = subprocess.Popen(["sleep", "3600"])
    print(f"INFO worker has pid {worker.pid}", flush=True)
    if "crash" in FAULTS:
        sys.exit("ValueError: No valid attention backend found for cuda with use_sparse=True")
    if "no-proof" not in FAULTS:
        print("INFO vllm-ampere is active", flush=True)
    if "never-ready" in FAULTS:
        time.sleep(3600)
    print("INFO GPU KV cache size: 141,312 tokens", flush=True)
    server = Server((options.host, options.port), Handler)
    server.options = options
    server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1:])
