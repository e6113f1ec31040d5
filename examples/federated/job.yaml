# `make demo-federated` runs this on three sites.
name: digits
project: study
params: {rounds: 50, epochs: 2}
timeout: 5m
roles:
  server:
    sites: north
    code: server/             # the other sites never receive this
    command: >-
      python server.py --port $ROTA_PORT_RPC --clients 3 --rounds ${{ params.rounds }}
      --save $ROTA_OUTPUT_DIR/model.npy
    ports: [rpc]
    resources: {cpu: 0.3}
  client:
    sites: all
    code: client/
    command: python client.py --server $ROTA_PEER_SERVER_RPC --data ${{ site.data }} --epochs ${{ params.epochs }}
    resources: {cpu: 0.3}
