#!/usr/bin/env python3
"""Creates a machine through a master's HTTP API, and waits for its `created` event.

Usage: create_machine.py URL CREDENTIAL_FILE PROFILE NAME

The credential needs the role operate: natron access issue builder --role operate
"""

import json
import ssl
import sys
import urllib.error
import urllib.request


def events(stream):
    for line in stream:
        if line.startswith(b"data: "):
            yield json.loads(line[len("data: "):])


def main(url, credential_file, profile, name):
    with open(credential_file, encoding="utf-8") as file:
        credential = json.load(file)
    trust = ssl.create_default_context()
    trust.load_verify_locations(cadata=credential["ca"])
    headers = {"Content-Type": "application/json"}

    def request(path, body=None):
        data = body and json.dumps(body).encode()
        # A quiet stream gets a line every few seconds, so the timeout means that the master has gone.
        return urllib.request.urlopen(urllib.request.Request(url.rstrip("/") + path, data, headers), timeout=60, context=trust)

    def post(path, body):
        with request(path, body) as answer:
            return json.load(answer)["return"][0]

    headers["X-Auth-Token"] = post("/login", {"username": credential["principal"], "password": credential["seed"]})["token"]

    # Listen first, so that no event comes too early.
    with request("/events") as stream:
        run = post("/", {"client": "runner_async", "fun": "cloud.profile", "prof": profile, "instances": [name]})
        for event in events(stream):
            tag, data = event["tag"], event["data"]
            if tag == f"salt/cloud/{name}/created":
                print(f"{name} is created, with the id {data['instance']['id']}")
                return 0
            if tag == f"salt/cloud/{name}/failed":
                return f"{name} failed while {data['failure']['phase']}: {data['failure']['cause']}"
            if tag.startswith(f"salt/cloud/{name}/"):
                print(f"{name}: {data['event']}")
            if tag == run["tag"] + "/ret":
                return f"{name} was not created: {data['return']}"
    return f"the stream has ended, but the create goes on: see /jobs/{run['jid']}"


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    try:
        sys.exit(main(*sys.argv[1:]))
    except urllib.error.HTTPError as error:
        sys.exit(error.read().decode().strip())
    except OSError as error:
        sys.exit(str(error))
