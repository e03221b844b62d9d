base: wser-iid-5
title: "WSERNet, Figs. 12 to 15: clients with unlike classes"
partition: dirichlet
paper: {clients: 100, clients_per_round: 50, rounds: 300}
reduced: {frames_per_cell: 76, split: [68, 4, 28], clients: 12, clients_per_round: 6}
figures: [rounds, snr, confusion, recall, bytes]
methods:
  - {name: WSRNet with FedAvg, network: wsrnet, strategy: fedavg, published: 71.01}
  - {name: WSRNet with FedProx, network: wsrnet, strategy: fedprox, published: 73.02}
  - {name: WSRNet with FedProx+, network: wsrnet, strategy: fedprox+, published: 77.30}
  - {name: WSERNet with FedProx+, network: wsernet, strategy: fedprox+, published: 85.81}
claims:
  - {method: WSRNet with FedProx+, than: WSRNet with FedAvg, published: 6.29}
  - {method: WSERNet with FedProx+, than: WSRNet with FedProx+, published: 8.51}
