"""Holds the weights of a softmax classifier. Each worker sends a gradient and gets the weights back."""

import json
import os
import sys
import threading
from socketserver import StreamRequestHandler, ThreadingTCPServer

import numpy as np

LEARNING_RATE = float(sys.argv[1])
weights = np.zeros(65 * 10)
updating = threading.Lock()


class Worker(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while len(gradient := self.rfile.read(weights.nbytes)) == weights.nbytes:
            with updating:
                weights[:] -= LEARNING_RATE * np.frombuffer(gradient)
                reply = weights.tobytes()
            self.wfile.write(reply)


me = json.loads(os.environ["ROTA_PEERS"])["ps"][0]
with ThreadingTCPServer((me["host"], int(os.environ["ROTA_PORT_RPC"])), Worker) as server:
    print(f"serving on port {server.server_address[1]}")
    server.serve_forever()
