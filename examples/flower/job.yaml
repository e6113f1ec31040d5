# An ordinary Flower program: only this file knows of Rota. `make demo-flower` runs it on three sites.
name: flower
project: study
params: {rounds: 50, epochs: 2}
timeout: 5m
env:
  FLWR_TELEMETRY_ENABLED: "0"
  FLWR_DISABLE_UPDATE_CHECK: "1"
  no_grpc_proxy: 127.0.0.1    # or gRPC would call the tunnel through a site's web proxy
roles:
  server:
    sites: north
    code: server/
    command: >-
      python server.py --address 127.0.0.1:$ROTA_PORT_GRPC --clients 3 --rounds ${{ params.rounds }}
      --save $ROTA_OUTPUT_DIR/model.npy
    ports: [grpc]
    resources: {cpu: 0.3}
  client:
    sites: all
    code: client/
    command: python client.py --server $ROTA_PEER_SERVER_GRPC --data ${{ site.data }} --epochs ${{ params.epochs }}
    resources: {cpu: 0.3}
