"""Sends an order to a queue of a node, then receives and acknowledges what is there.

Usage: orders.py HOST:PORT [CERTIFICATES IDENTITY]
"""

import json
import sys
from pathlib import Path

import grpc
from hopmq.v1 import simple_pb2 as pb
from hopmq.v1.simple_pb2_grpc import SimpleServiceStub

# A body may have 16 MiB, and gRPC takes only 4 MiB by default.
OPTIONS = [("grpc.max_receive_message_length", 17 * 1024 * 1024)]


def open_channel(address, certificates=None, identity=None):
    if certificates is None:
        return grpc.insecure_channel(address, OPTIONS)
    names = ["ca.crt", f"{identity}.key", f"{identity}.crt"]
    files = [Path(certificates, name).read_bytes() for name in names]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), OPTIONS)


def send(node, order):
    request = pb.SendMessageRequest(
        address="orders",
        body=json.dumps(order).encode(),
        content_type="application/json",
        priority=7,
        # With a key, it is safe to send again when an answer is lost.
        idempotency_key=f"order-{order['number']}",
    )
    sent = node.SendMessage(request, timeout=30)
    print("already sent" if sent.duplicate else "sent", sent.id)


def drain(node):
    while True:
        # The call's deadline must be later than the end of its wait.
        got = node.ReceiveMessage(pb.ReceiveMessageRequest(queue="orders", wait="1s"), timeout=30)
        if not got.HasField("message"):
            return
        print("received", json.loads(got.message.body), "at priority", got.message.priority)
        # Settle last. If the program dies before this, the message is delivered again.
        verdict = pb.SettleMessageRequest(receipt=got.receipt, settlement=pb.SETTLEMENT_ACK)
        node.SettleMessage(verdict, timeout=30)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    with open_channel(*sys.argv[1:]) as channel:
        node = SimpleServiceStub(channel)
        try:
            send(node, {"number": 17, "sku": "tea"})
            drain(node)
        except grpc.RpcError as error:
            # A failure that did not come from the node has only gRPC's code.
            code = dict(error.trailing_metadata() or ()).get("hopmq-code", error.code().name)
            sys.exit(f"{code}: {error.details()}")
