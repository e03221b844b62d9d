base: wser-iid-5
title: "WSERNet, Fig. 11: half of many clients in each round"
paper: {clients: 50, clients_per_round: 25, rounds: 200}
reduced: {frames_per_cell: 76, split: [68, 4, 28], clients: 10, clients_per_round: 5}
methods:
  - {name: WSRNet with FedAvg, network: wsrnet, strategy: fedavg, published: 78.13}
  - {name: WSRNet with FedProx, network: wsrnet, strategy: fedprox, published: 77.75}
  - {name: WSRNet with FedProx+, network: wsrnet, strategy: fedprox+, published: 84.21}
  - {name: WSERNet with FedProx+, network: wsernet, strategy: fedprox+, published: 87.14}
claims:
  - {method: WSRNet with FedProx+, than: WSRNet with FedAvg, published: 6.08}
  - {method: WSERNet with FedProx+, than: WSRNet with FedProx+, published: 2.93}
