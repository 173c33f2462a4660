"""A bank behind the HTTP bridge. It knows nothing of NATS. Usage: python3 bank.py [PORT]"""

import json
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Body = dict[str, Any]
Reply = tuple[HTTPStatus, Body]

OPENING_BALANCE = Decimal("5000.00")
# A large debit is held for review, and answered "pending" meanwhile.
REVIEW_FROM = Decimal(1000)
REVIEW_SECONDS = 1


class Bank:
    """A real bank keeps all this in its database, and changes it in one transaction."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.balances: dict[str | int, Decimal] = defaultdict(lambda: OPENING_BALANCE)
        self.debits: dict[str, tuple[str | int, Decimal]] = {}
        self.reviews: dict[str, float] = {}
        self.replies: dict[str, Reply] = {}

    def debit(self, key: str, body: Body) -> Reply:
        account, amount = body.get("account"), body.get("amount")
        if not isinstance(account, str | int) or not isinstance(amount, Decimal | int) or amount <= 0:
            return HTTPStatus.BAD_REQUEST, {"code": "bad_input", "message": "a debit needs an account and an amount"}
        if amount >= REVIEW_FROM and time.monotonic() < self.reviews.setdefault(key, time.monotonic() + REVIEW_SECONDS):
            return HTTPStatus.ACCEPTED, {}
        if amount > self.balances[account]:
            return HTTPStatus.PAYMENT_REQUIRED, {
                "code": "insufficient_funds",
                "message": "the balance is too low",
                "details": {"balance": self.balances[account]},
            }
        self.balances[account] -= amount
        self.debits[key] = (account, Decimal(amount))
        print("debit", account, amount, flush=True)
        return HTTPStatus.OK, {"account": account, "amount": amount}

    def refund(self, _key: str, body: Body) -> Reply:
        """Finds its debit by key, so it needs no output, and works when it is blind."""
        debit = self.debits.pop(str(body.get("key")), None)
        if debit is None:
            return HTTPStatus.OK, {"undone": False}
        account, amount = debit
        self.balances[account] += amount
        print("refund", account, amount, flush=True)
        return HTTPStatus.OK, {"undone": True}

    def once(self, action: Callable[[str, Body], Reply], key: str, body: Body) -> Reply:
        """Gives a key that it has answered the same answer again."""
        with self.lock:
            status, answer = self.replies.get(key) or action(key, body)
            if status != HTTPStatus.ACCEPTED:
                self.replies[key] = (status, answer)
            return status, answer


def to_json(value: object) -> str:
    """Writes a Decimal digit for digit, which json.dumps cannot."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(name)}:{to_json(item)}" for name, item in value.items()) + "}"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # as many as the bridge sends at once
    bank = Bank()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections open
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        status, answer = self.answer()
        text = to_json(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        if status == HTTPStatus.ACCEPTED:
            self.send_header("Retry-After", str(REVIEW_SECONDS))
        self.end_headers()
        self.wfile.write(text)

    def answer(self) -> Reply:
        bank, key = self.server.bank, self.headers["Idempotency-Key"]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))), parse_float=Decimal)
        except ValueError:
            body = None
        action = {"/debit": bank.debit, "/refund": bank.refund}.get(self.path)
        if action is None or key is None:
            return HTTPStatus.NOT_FOUND, {"message": "POST /debit or /refund, with an Idempotency-Key"}
        if not isinstance(body, dict):
            return HTTPStatus.BAD_REQUEST, {"code": "bad_input", "message": "the body is not a JSON object"}
        return bank.once(action, key, body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


if __name__ == "__main__":
    with Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8081), Handler) as server:
        print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()
