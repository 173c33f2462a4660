"""Starts a saga through the HTTP API, and waits for its end."""

import argparse
import json
import sys
from decimal import Decimal
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

ENDED = ("completed", "compensated", "stuck", "abandoned")


def run(api: str, name: str, saga_id: str, data: object) -> dict[str, Any]:
    """Asking again with the same id is harmless, and finds the same saga."""
    body = json.dumps({"name": name, "id": saga_id, "input": data}).encode()
    request = Request(f"{api}/v1/sagas?wait=30s", body, {"Content-Type": "application/json"})
    while True:
        with urlopen(request, timeout=60) as response:
            saga: dict[str, Any] = json.load(response, parse_float=Decimal)
        if saga.get("status") in ENDED:
            return saga


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id")
    parser.add_argument("shop")
    parser.add_argument("url", nargs="?", default="http://127.0.0.1:8080")
    args = parser.parse_args()
    try:
        saga = run(args.url, "dinner", args.id, {"shop": args.shop})
    except HTTPError as refusal:
        sys.exit(f"cannot start the saga: {refusal.code}: {refusal.read().decode().strip()}")
    except OSError as fault:
        sys.exit(f"cannot start the saga at {args.url}: {fault}")
    error = saga.get("error")
    print(f"{saga['status']}: step {error.get('step')}: {error['code']}" if error else saga["status"])


if __name__ == "__main__":
    main()
